import { count } from '../../../../common/text.js';
import type { Listed } from '../../listing.js';
import { batchPath, post, postOnce } from '../api.js';
import { useLoad } from '../load.js';
import { DialogButton, type Fields } from '../parts/buttons.js';
import { cost, FORKS, RunLink, Status, Time } from '../parts/facts.js';
import { Table } from '../parts/table.js';
import { linkTo } from '../route.js';
import type { Batch } from './rows.js';

const WHAT_IT_COSTS = 'The model is asked again, which costs money. No call with a side effect runs.';

export function ForkButton({ path }: { path: string }) {
  async function fork({ first }: Fields) {
    location.hash = linkTo(await postOnce(`${path}/fork`, 'fork', { first: first ? Number(first) : undefined }));
  }
  return (
    <DialogButton label="Dry fork" title="Try today's agent on the same rows" verb="Fork" submit={fork}>
      <p>{WHAT_IT_COSTS}</p>
      <label>
        Only the first rows (leave empty for all)
        <input name="first" type="number" min="1" defaultValue="20" />
      </label>
    </DialogButton>
  );
}

export function RestButton({ batch: { id, later = 0, limit }, onDone }: { batch: Batch; onDone: () => void }) {
  return (
    <DialogButton
      label="Run the rest"
      look="primary"
      title={`Run ${count(later, 'more row')}`}
      verb="Run"
      submit={() => post(`${batchPath(id)}/fork-rest`).then(onDone)}
    >
      <p>
        {WHAT_IT_COSTS} The whole fork stops at {cost(limit)}.
      </p>
    </DialogButton>
  );
}

export function Forks({ path }: { path: string }) {
  const { value: forks = [] } = useLoad<Listed[]>(`${path}/forks`, { every: 30_000 });
  if (forks.length === 0) return null;
  return (
    <section class="stack">
      <h2>Its forks</h2>
      <Table name="forks" columns={['Batch', 'Kind', 'Status', 'Cost', 'Started']} rows={forks}>
        {(fork) => [
          <RunLink id={fork.id} />,
          fork.forkOf && FORKS[fork.forkOf.kind],
          <Status {...fork} />,
          cost(fork.usd),
          <Time at={fork.startedAt} />,
        ]}
      </Table>
    </section>
  );
}
