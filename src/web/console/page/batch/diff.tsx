import { diffWordsWithSpace } from 'diff';
import type { BatchDiff } from '../../../../client/index.js';
import { revealInProse } from '../../../../common/invisible.js';
import { count, head, tail } from '../../../../common/text.js';
import { batchPath } from '../api.js';
import { type Refresh, useLoad } from '../load.js';
import { Badge, cost, RunLink } from '../parts/facts.js';
import { Loaded, withoutCommands } from '../parts/states.js';
import { Table } from '../parts/table.js';
import { toLine, toText } from '../parts/text.js';
import { linkTo } from '../route.js';

type RowChange = BatchDiff['changed'][number];

/** How many unchanged characters stay on each side of a change. */
const CONTEXT = 60;
const UNFINISHED = ['running', 'waiting', 'cancelled'];

const isUnfinished = ({ status }: RowChange) => UNFINISHED.some((each) => each === status?.from || each === status?.to);

export function Diff({ origin, fork, ...refresh }: Refresh & { origin: string; fork: string }) {
  const load = useLoad<BatchDiff>(`${batchPath(origin)}/diff/${encodeURIComponent(fork)}`, refresh);
  return (
    <section class="stack">
      <h2>
        Beside its origin, <RunLink id={origin} />
      </h2>
      <Loaded load={load}>
        {({ a, b, same, changed: different }) => {
          const changed = different.filter((row) => !isUnfinished(row));
          const unfinished = different.length - changed.length;
          return (
            <>
              <p class="muted">
                Of {count(same + different.length, 'row')} in both, {same} stayed the same and {changed.length} changed.
                {unfinished > 0 && ` Not finished on one side: ${unfinished}.`} They cost {cost(a.sharedUsd)} in the
                origin and {cost(b.sharedUsd)} in the fork.
              </p>
              {changed.length > 0 && (
                <Table name="changes" columns={['Row', 'What', 'Origin', 'Fork']} rows={changed.flatMap(listChanges)}>
                  {({ key, what, drawSides }) => [
                    <a href={linkTo(`${fork}/${key}`, { beside: `${origin}/${key}` })}>{toLine(key)}</a>,
                    toLine(what),
                    ...drawSides(),
                  ]}
                </Table>
              )}
            </>
          );
        }}
      </Loaded>
    </section>
  );
}

const listChanges = ({ key, status, answer = [], effects = [] }: RowChange) => [
  ...(status ? [{ key, what: 'status', drawSides: () => drawStatuses(status) }] : []),
  ...answer.map(({ field, from, to }) => ({ key, what: field, drawSides: () => drawValues(from, to) })),
  ...effects.map(({ tool, from, to }) => ({ key, what: `call ${tool}`, drawSides: () => drawValues(from, to) })),
];

const drawStatuses = ({ from, to, error }: NonNullable<RowChange['status']>) =>
  [from, to].map((status) => (
    <span class={`cell ${status}`}>
      <Badge status={status} /> {status === 'failed' && error && toLine(withoutCommands(error.message), 400)}
    </span>
  ));

/** Marks every word that differs, and shortens what lies between. */
function drawValues(from: unknown, to: unknown) {
  const write = typeof from === 'string' && typeof to === 'string' ? toText : (value: unknown) => JSON.stringify(value);
  const [before = '(nothing)', after = '(nothing)'] = [from, to].map(write);
  const parts = diffWordsWithSpace(before, after, { maxEditLength: 200 }) ?? [
    { value: shorten(before, 300), removed: true, added: false },
    { value: shorten(after, 300), removed: false, added: true },
  ];
  return (['added', 'removed'] as const).map((absent) => (
    <span class="cell">
      {parts
        .filter((part) => !part[absent])
        .map(({ value, added, removed }) =>
          added || removed ? <mark>{revealInProse(value)}</mark> : revealInProse(shorten(value, CONTEXT)),
        )}
    </span>
  ));
}

const shorten = (text: string, kept: number) =>
  text.length > 3 * kept ? `${head(text, kept)} … ${tail(text, kept)}` : text;
