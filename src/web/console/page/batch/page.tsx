import { count, duration } from '../../../../common/text.js';
import type { Listed } from '../../listing.js';
import { batchPath } from '../api.js';
import { useLoad } from '../load.js';
import { clock, cost, describeLabels, Facts, ForkNote, Status, TemporalLink } from '../parts/facts.js';
import { Loaded, Notices, Problem } from '../parts/states.js';
import { toLine } from '../parts/text.js';
import { setQuery, toSearch } from '../route.js';
import { CancelButton, ResumeButton } from '../run/actions.js';
import { Diff } from './diff.js';
import { ForkButton, Forks, RestButton } from './forks.js';
import { Plot } from './plot.js';
import { Results, UNKNOWN } from './results.js';
import { type Batch, readRows } from './rows.js';
import { Failures } from './triage.js';

const STATUSES = ['completed', 'failed', 'cancelled', 'waiting', 'running', 'queued'] as const;

const countRows = ({ counts }: Batch) => STATUSES.reduce((sum, status) => sum + counts[status], 0);

/** The server's search, which the rows come from, lags behind a batch's end. */
const LAG_MS = 10_000;

export function BatchPage({ summary }: { summary: Listed }) {
  const load = useLoad<Batch>(batchPath(summary.id), { every: 2000 });
  return (
    <Loaded load={load}>
      {(batch) => (
        <BatchView batch={{ ...batch, startedAt: summary.startedAt }} forkOf={summary.forkOf} reload={load.reload} />
      )}
    </Loaded>
  );
}

function BatchView({ batch, forkOf, reload }: Pick<Listed, 'forkOf'> & { batch: Batch; reload: () => void }) {
  const { id, status, counts, endedAt, interrupted, error } = batch;
  const path = batchPath(id);
  const isOpen = status === 'running' || status === 'waiting';
  const isMoving = !endedAt || Date.now() - Date.parse(endedAt) < LAG_MS;
  // These read every row, so they load more rarely than the progress, and again at each end.
  const refresh = { every: isMoving ? (countRows(batch) > 500 ? 20_000 : 4000) : undefined, version: endedAt };
  const rows = useLoad(`${path}/results`, { ...refresh, read: readRows });
  const steering = { path, noun: 'batch', onDone: reload } as const;
  const reached = error?.type === 'BudgetExceeded' && !error.daily ? { usd: batch.limit } : undefined;
  const resuming = { ...steering, spent: { usd: batch.usd }, reached: reached ?? {} };
  return (
    <div class="stack">
      <header class="row">
        <div class="grow">
          <h1>{toLine(id)}</h1>
          <p class="row muted">
            <Status status={status} counts={counts} interrupted={interrupted} />
            {[batch.agent, describeLabels(batch.labels)].filter(Boolean).join(' · ')}
          </p>
        </div>
        <div class="row">
          {counts.waiting > 0 && (
            <a class="button" href={`#/inbox${toSearch({ batch: id, view: 'table' })}`}>
              Its inbox
            </a>
          )}
          {forkOf?.kind === 'dry' && !isOpen && !!batch.later && <RestButton batch={batch} onDone={reload} />}
          <ForkButton path={path} />
          {isOpen && <CancelButton {...steering} />}
          {!isOpen && counts.failed + counts.cancelled + counts.queued > 0 && <ResumeButton {...resuming} />}
          <TemporalLink url={batch.url} />
        </div>
      </header>
      <ForkNote forkOf={forkOf} />
      <Problem error={error}>{reached && !isOpen && <ResumeButton label="Raise the limit" {...resuming} />}</Problem>
      {!!interrupted && (
        <div class="note">
          <p>
            <strong>Outcome unknown in {count(interrupted, 'row')}.</strong> A call was cut off, and may have had its
            effect.
          </p>
          <button onClick={() => setQuery({ status: UNKNOWN, find: undefined, results: 0 })}>
            Show only those rows
          </button>
        </div>
      )}
      <Notices notices={batch.notices} />
      <div class="columns wide">
        <Progress batch={batch} />
        <section class="card stack tight">
          <h2>Spend over time</h2>
          <Loaded load={rows}>{(all) => <Plot batch={batch} rows={all} />}</Loaded>
        </section>
      </div>
      {forkOf && <Diff origin={forkOf.id} fork={id} {...refresh} every={refresh.every && refresh.every * 3} />}
      <Forks path={path} />
      <Failures path={path} {...refresh} />
      {rows.value && <Results batch={batch} rows={rows.value} />}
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
