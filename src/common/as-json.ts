/** History holds JSON. This is how a value becomes that, and the type that it has afterwards. */
import { configure } from 'safe-stable-stringify';

type Json = string | number | boolean | null | undefined | readonly Json[] | { [key: string]: Json };

type Dropped = symbol | ((...args: never[]) => unknown);

/** What is left of a `T` once it has been stored: a `Date` is a string, a `Set` an array and a `Map` an object. */
export type AsJson<T> = unknown extends T
  ? T
  : T extends Json
    ? T
    : T extends bigint
      ? number | string
      : T extends { toJSON(): infer Made }
        ? AsJson<Made>
        : T extends ReadonlyMap<unknown, infer Value>
          ? Record<string, AsJson<Value>>
          : T extends ReadonlySet<infer Item>
            ? AsJson<Item>[]
            : T extends ArrayBufferView
              ? Record<string, number>
              : T extends Dropped
                ? undefined
                : T extends RegExp
                  ? Record<string, never>
                  : { [Name in keyof T]: AsJson<T[Name]> };

const stringify = configure({ deterministic: false });

export function toJson(value: unknown): string {
  return stringify(value, plainly) ?? 'null';
}

export const asJson = <T>(value: T): AsJson<T> => JSON.parse(toJson(value)) as AsJson<T>;

/** JSON would show these as `{}`, or round them. */
function plainly(_key: string, value: unknown): unknown {
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Set) return [...value];
  return value instanceof Error ? { name: value.name, message: value.message } : value;
}
