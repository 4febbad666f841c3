/**
 * Refuses an option that is unknown, missing or of the wrong kind. It does without zod, whose loading would add a
 * tenth to the start of every command.
 */
import type { Duration } from '@temporalio/common/time';
import { UsageError } from './errors.js';
import { describeUnknown } from './nearest.js';
import { brief } from './text.js';
import { readDuration, type When } from './time.js';

/** A kind of value. It may stand for an option only if it takes all that the option's type allows. */
export interface Kind<T> {
  /** Completes "it must be". */
  expected: string;
  fits(value: unknown): boolean;
  /** What is wrong inside a value that fits. */
  findFlaw?(value: never, path: string): string | undefined;
  /** A string that was given instead may be quoted. Elsewhere it could be a key or a password. */
  quotes?: boolean;
  isRequired?: boolean;
  /** Only for the compiler. */
  takes?: (value: T) => void;
}

/** A kind for each option of `T`, so that the compiler misses none. */
export type Shape<T> = {
  [Name in keyof Required<T>]: Kind<Exclude<T[Name], undefined>> &
    ({} extends Pick<T, Name> ? { isRequired?: false } : { isRequired: true });
};

type Optional<T> = Kind<T> & { isRequired?: false };
type Taken<K> = K extends Kind<infer T> ? T : never;

const kind = <T>(expected: string, fits: (value: unknown) => boolean): Optional<T> => ({ expected, fits });
const quoting = <T>(expected: string, fits: (value: unknown) => boolean): Optional<T> => ({
  expected,
  fits,
  quotes: true,
});
const number = (expected: string, fits: (value: number) => boolean) =>
  quoting<number>(expected, (value) => typeof value === 'number' && fits(value));

const className = (value: unknown) => Object.prototype.toString.call(value).slice('[object '.length, -1);
const isObject = (value: unknown) => ['Object', 'Module'].includes(className(value));
const listed = (words: string[]) => new Intl.ListFormat('en-GB', { type: 'disjunction' }).format(words);

export const is = {
  /** A kind of one's own. */
  kind,
  anything: kind<unknown>('anything', () => true),
  string: kind<string>('a string', (value) => typeof value === 'string'),
  filled: kind<string>('a string that is not empty', (value) => typeof value === 'string' && value !== ''),
  boolean: quoting<boolean>('true or false', (value) => typeof value === 'boolean'),
  number: number('a number', (value) => !Number.isNaN(value)),
  positive: number('a number above 0', (value) => Number.isFinite(value) && value > 0),
  atLeast: (least: number) => number(`a number, ${least} or more`, (value) => value >= least),
  count: number('a whole number above 0', (value) => Number.isInteger(value) && value > 0),
  /** A count that may be `Infinity`. */
  limit: number('a whole number above 0', (value) => Math.floor(value) === value && value > 0),
  index: number('a whole number, 0 or more', (value) => Number.isInteger(value) && value >= 0),
  duration: quoting<Duration>("a duration, such as '30 seconds'", (value) => Number.isFinite(readDuration(value))),
  when: quoting<When>(
    'a time or a duration',
    (value) => typeof value === 'string' || typeof value === 'number' || className(value) === 'Date',
  ),
  function: kind<(...args: never[]) => unknown>('a function', (value) => typeof value === 'function'),
  /** An object whose fields are not ours to check. */
  object: kind<object>('an object', isObject),
  signal: kind<AbortSignal>('an AbortSignal', (value) => 'aborted' in Object(value)),
  url: kind<string | URL>('a URL', (value) => typeof value === 'string' || className(value) === 'URL'),

  /** An object of another library, known by one of its fields. */
  having: (field: string, expected: string) => kind<object>(expected, (value) => field in Object(value)),

  oneOf: <const T extends string | number>(...values: T[]) =>
    quoting<T>(listed(values.map((value) => (typeof value === 'string' ? `'${value}'` : String(value)))), (given) =>
      values.some((value) => value === given),
    ),

  either: <Kinds extends Kind<never>[]>(...kinds: Kinds): Optional<Taken<Kinds[number]>> => ({
    expected: kinds.map(({ expected }) => expected).join(', or '),
    fits: (value) => kinds.some((each) => each.fits(value)),
    findFlaw: (value, path) => kinds.find((each) => each.fits(value))?.findFlaw?.(value, path),
    quotes: kinds.some(({ quotes }) => quotes),
  }),

  listOf: <T>(item: Kind<T>): Optional<readonly T[]> => ({
    ...kind('an array', Array.isArray),
    findFlaw: (items: unknown[], path) =>
      findFirst(items.entries(), ([index, value]) => findProblem(is.required(item), value, `${path}[${index}]`)),
  }),

  recordOf: <T>(item: Kind<T>): Optional<Record<string, T | undefined>> => ({
    ...kind('an object', isObject),
    findFlaw: (record: object, path) =>
      findFirst(Object.entries(record), ([name, value]) => findProblem(item, value, `${path}.${name}`)),
  }),

  /** Options inside an option. */
  options: <T>(shape: Shape<T>): Optional<T> => ({
    ...kind(`an object, as in { ${Object.keys(shape).slice(0, 4).join(', ')} }`, isObject),
    findFlaw: (given: Record<string, unknown>, path) => findShapeFlaw(shape, given, path),
  }),

  required: <T>(of: Kind<T>): Kind<T> & { isRequired: true } => ({ ...of, isRequired: true }),
};

/** `caller` starts the message, as in `fetchUrl()`. An option that is `undefined` counts as not given. */
export function checkOptions<T>(caller: string, given: T | undefined, shape: Shape<NoInfer<T>>): void {
  const problem = findProblem(is.options(shape), given === undefined ? {} : given, '');
  if (problem) throw new UsageError(`${caller}: ${problem}`);
}

/** For an argument that is not an object of options. */
export function checkArgument(caller: string, name: string, given: unknown, of: Kind<never>): void {
  const problem = findProblem(of, given, name);
  if (problem) throw new UsageError(`${caller}: ${problem}`);
}

/** For the place after a call's last argument. Only an object counts, since `map` and the like pass an index there. */
export function checkNoOptions(caller: string, extra: unknown): void {
  if (isObject(extra)) checkOptions(caller, extra, {});
}

/** For options that are spread over their defaults. */
export const withoutUndefined = <T extends object>(options: T): T =>
  Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)) as T;

function findProblem(of: Kind<never>, value: unknown, path: string): string | undefined {
  if (value === undefined) return of.isRequired ? `${path} is missing. It must be ${of.expected}.` : undefined;
  if (of.fits(value)) return of.findFlaw?.(value as never, path);
  return `${path || 'the options'} must be ${of.expected}, not ${describeValue(value, of)}.`;
}

function findShapeFlaw(shape: Record<string, Kind<never>>, given: Record<string, unknown>, path: string) {
  const unknown = Object.keys(given).find((name) => !Object.hasOwn(shape, name) && given[name] !== undefined);
  if (unknown !== undefined) return describeUnknown('option', path, unknown, Object.keys(shape));
  return findFirst(Object.entries(shape), ([name, of]) =>
    findProblem(of, given[name], path ? `${path}.${name}` : name),
  );
}

function findFirst<T>(items: Iterable<T>, find: (item: T) => string | undefined): string | undefined {
  for (const item of items) {
    const found = find(item);
    if (found) return found;
  }
  return undefined;
}

function describeValue(value: unknown, { quotes }: Kind<never>): string {
  if (typeof value === 'string')
    return quotes || !value ? `the string ${JSON.stringify(brief(value, 40))}` : 'a string';
  if (typeof value === 'number' || typeof value === 'boolean' || value === null) return String(value);
  const name = className(value).replace(/^(Object|Array|Function)$/, (word) => word.toLowerCase());
  return `${/^[aeio]/i.test(name) ? 'an' : 'a'} ${name}`;
}
