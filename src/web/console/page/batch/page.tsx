import { count, duration } from '../../../../common/text.js';
import { batchPath, post } from '../api.js';
import { useLoad } from '../load.js';
import { DialogButton, type Fields, toNumber } from '../parts/buttons.js';
import { Badge, clock, cost, describeLabels, Facts, TemporalLink } from '../parts/facts.js';
import { Loaded, Notices, Problem } from '../parts/states.js';
import { toLine } from '../parts/text.js';
import { linkTo, toSearch } from '../route.js';
import { CancelOrResume } from '../run/actions.js';
import { Diff } from './diff.js';
import { Plot } from './plot.js';
import { Results } from './results.js';
import { type Batch, readRows } from './rows.js';
import { Failures } from './triage.js';

const STATUSES = ['completed', 'failed', 'cancelled', 'waiting', 'running', 'queued'] as const;

const countRows = ({ counts }: Batch) => STATUSES.reduce((sum, status) => sum + counts[status], 0);

export function BatchPage({ id }: { id: string }) {
  const load = useLoad<Batch>(batchPath(id), { every: 2000 });
  return <Loaded load={load}>{(batch) => <BatchView batch={batch} reload={load.reload} />}</Loaded>;
}

function BatchView({ batch, reload }: { batch: Batch; reload: () => void }) {
  const { id, status, counts, forkOf } = batch;
  const path = batchPath(id);
  const isOpen = status === 'running' || status === 'waiting';
  // These read every row, so they load more rarely than the progress.
  const every = isOpen ? (countRows(batch) > 500 ? 20_000 : 4000) : undefined;
  const rows = useLoad(`${path}/results`, { every, read: readRows });
  async function fork({ first }: Fields) {
    location.hash = linkTo((await post<{ id: string }>(`${path}/fork`, { first: toNumber(first) })).id);
  }
  return (
    <div class="stack">
      <header class="row">
        <div class="grow">
          <h1>{toLine(id)}</h1>
          <p class="row muted">
            <Badge status={status} /> {[batch.agent, describeLabels(batch.labels)].filter(Boolean).join(' · ')}
          </p>
        </div>
        <div class="row">
          {counts.waiting > 0 && (
            <a class="button" href={`#/inbox${toSearch({ batch: id })}`}>
              Its inbox
            </a>
          )}
          <DialogButton label="Dry fork" title="Try today's agent on the same rows" verb="Fork" submit={fork}>
            <p>The model is asked again, which costs money. No call with a side effect runs.</p>
            <label>
              Only the first rows (leave empty for all)
              <input name="first" type="number" min="1" defaultValue="20" />
            </label>
          </DialogButton>
          <CancelOrResume
            path={path}
            onDone={reload}
            noun="batch"
            canCancel={isOpen}
            canResume={!isOpen && counts.failed + counts.cancelled + counts.queued > 0}
          />
          <TemporalLink url={batch.url} />
        </div>
      </header>
      <Problem error={batch.error} />
      <Notices notices={batch.notices} />
      <div class="columns wide">
        <Progress batch={batch} />
        <section class="card stack tight">
          <h2>Spend over time</h2>
          <Loaded load={rows}>{(all) => <Plot batch={batch} rows={all} />}</Loaded>
        </section>
      </div>
      {forkOf && <Diff origin={forkOf} fork={id} every={every && every * 3} />}
      <Failures path={path} every={every} />
      {rows.value && <Results id={id} rows={rows.value} />}
    </div>
  );
}

function Progress({ batch }: { batch: Batch }) {
  const { counts, usd, limit, projection, deadline, endedAt } = batch;
  const total = countRows(batch);
  const present = STATUSES.filter((status) => counts[status] > 0);
  const facts = {
    Spent: `${cost(usd)}${limit ? ` of ${cost(limit)}` : ''}`,
    Saved: batch.savedUsd && cost(batch.savedUsd),
    'Expected in all': projection && [...new Set([projection.usd.low, projection.usd.high].map(cost))].join(' to '),
    'Time left': !endedAt && !!projection?.msLeft.expected && `about ${duration(projection.msLeft.expected)}`,
    'In message batches': batch.batched,
    'After this pilot': batch.later && count(batch.later, 'row'),
    Started: clock(batch.startedAt),
    Ended: endedAt && clock(endedAt),
    Deadline: deadline && `${clock(deadline)}${batch.missedDeadline ? ', missed' : ''}`,
  };
  return (
    <section class="card stack">
      <p>
        <span class="figure">{counts.completed.toLocaleString('en')}</span>{' '}
        <span class="muted">of {count(total, 'row')} completed</span>
      </p>
      <div class="bar" aria-hidden>
        {present.map((status) => (
          <span class={status} style={{ flexGrow: counts[status] }} />
        ))}
      </div>
      <p class="row">
        {present.map((status) => (
          <span class={`badge ${status}`}>
            {counts[status].toLocaleString('en')} {status}
          </span>
        ))}
      </p>
      <Facts facts={facts} />
    </section>
  );
}
