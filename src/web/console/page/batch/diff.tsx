import type { BatchDiff } from '../../../../client/index.js';
import { count } from '../../../../common/text.js';
import { excerptSides } from '../../../../log/difference.js';
import { batchPath } from '../api.js';
import { useLoad } from '../load.js';
import { cost, RunLink } from '../parts/facts.js';
import { Loaded } from '../parts/states.js';
import { Table } from '../parts/table.js';
import { toLine } from '../parts/text.js';
import { linkTo } from '../route.js';

export function Diff({ origin, fork, every }: { origin: string; fork: string; every?: number }) {
  const load = useLoad<BatchDiff>(`${batchPath(origin)}/diff/${encodeURIComponent(fork)}`, { every });
  return (
    <section class="stack">
      <h2>
        Beside its origin, <RunLink id={origin} />
      </h2>
      <Loaded load={load}>
        {({ a, b, same, changed }) => (
          <>
            <p class="muted">
              Of {count(same + changed.length, 'row')} in both, {same} stayed the same and {changed.length} changed.
              They cost {cost(a.sharedUsd)} in the origin and {cost(b.sharedUsd)} in the fork.
            </p>
            {changed.length > 0 && (
              <Table name="changes" columns={['Row', 'What', 'Origin', 'Fork']} rows={changed.flatMap(listChanges)}>
                {({ key, what, from, to }) => [
                  <a href={linkTo(`${fork}/${key}`, { beside: `${origin}/${key}` })}>{toLine(key)}</a>,
                  toLine(what),
                  ...excerptSides({ what, a: from, b: to }, 200).map((side, index) => (
                    <span class={`cell ${index ? 'added' : 'removed'}`}>{toLine(side, 300)}</span>
                  )),
                ]}
              </Table>
            )}
          </>
        )}
      </Loaded>
    </section>
  );
}

const listChanges = ({ key, status, answer = [], effects = [] }: BatchDiff['changed'][number]) => [
  ...(status ? [{ key, what: 'status', from: status.from, to: status.to }] : []),
  ...answer.map(({ field, from, to }) => ({ key, what: field, from, to })),
  ...effects.map(({ tool, from, to }) => ({ key, what: `call ${tool}`, from, to })),
];
