/** What models and tools wrote is never taken as HTML, and nothing in it is fetched. */
import { revealAll, revealInProse } from '../../../../common/invisible.js';
import { brief } from '../../../../common/text.js';

export const Text = ({ children }: { children: string }) => (
  <p class="text" dir="auto">
    {revealInProse(children)}
  </p>
);

export const toText = (value: unknown): string => (typeof value === 'string' ? value : (JSON.stringify(value) ?? ''));

export const toLine = (value: unknown, length = 120): string => revealInProse(brief(toText(value), length));

export const toJson = (value: unknown): string => revealAll(JSON.stringify(value, undefined, 2) ?? '');

function toShortJson(value: unknown): string {
  const json = JSON.stringify(value, undefined, 2) ?? '';
  return toText(value).length < 60 ? json.replace(/\n */g, ' ') : json;
}

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

interface DataProps {
  value: unknown;
  /** What it has replaced. */
  was?: unknown;
  /** It is only read, as a question is, so the spaces and joiners of ordinary writing need no escape. */
  isProse?: boolean;
}

/** Shows all of a value, with its invisible characters, since a person may decide by it. */
export function Data({ value, was = value, isProse }: DataProps) {
  const names = isRecord(value) && isRecord(was) ? Object.keys({ ...was, ...value }) : [];
  if (names.length === 0) return <pre>{toJson(value)}</pre>;
  return (
    <dl class="data">
      {names.map((name) => (
        <div>
          <dt>{revealAll(name)}</dt>
          <dd>
            <Field name={name} value={value} was={was} isProse={isProse} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

export const getField = (value: unknown, name: string): unknown =>
  isRecord(value) && Object.hasOwn(value, name) ? value[name] : undefined;

export function Field({ name, value, was = value, isProse }: DataProps & { name: string }) {
  const [now, before] = [getField(value, name), getField(was, name)];
  const reveal = isProse ? revealInProse : revealAll;
  const show = (field: unknown) =>
    typeof field === 'string' && field.trim() ? (
      <bdi>{reveal(field)}</bdi>
    ) : (
      <span class="json">{reveal(toShortJson(field))}</span>
    );
  if (JSON.stringify(now) === JSON.stringify(before)) return show(now);
  return (
    <>
      {now !== undefined && <ins>{show(now)}</ins>} {before !== undefined && <del>{show(before)}</del>}
    </>
  );
}
