import { useState } from 'preact/hooks';
import type { RunSummary } from '../../../../client/index.js';
import { count } from '../../../../common/text.js';
import { useLoad } from '../load.js';
import { Badge, cost, describeLabels, Time } from '../parts/facts.js';
import { Empty, Loaded } from '../parts/states.js';
import { StatusFilter, Table } from '../parts/table.js';
import { toLine } from '../parts/text.js';
import { linkTo, route, setQuery, toSearch } from '../route.js';

const LIMIT = 50;
const FILTERS = { agent: 'Agent', batch: 'Batch', label: 'Label, as name=value' };

export function ListPage() {
  const { status, kind, agent, batch, label, cursor } = route.value.query;
  const search = toSearch({ status, kind, agent, batch, label, cursor, limit: LIMIT });
  const load = useLoad<{ runs: RunSummary[] }>(`runs${search}`, { every: 5000 });
  const filter = (name: string, value: string) => setQuery({ [name]: value.trim(), cursor: undefined });
  return (
    <div class="stack">
      <header>
        <h1>Runs</h1>
        <p class="muted">Open runs and batches first, then those that ended last.</p>
      </header>
      <div class="row" role="search">
        <StatusFilter
          statuses={['running', 'waiting', 'completed', 'failed', 'cancelled']}
          onChange={(value) => filter('status', value)}
        />
        {Object.entries(FILTERS).map(([name, hint]) => (
          <input
            type="search"
            aria-label={hint}
            placeholder={hint}
            defaultValue={route.value.query[name]}
            onChange={(event) => filter(name, event.currentTarget.value)}
          />
        ))}
        <label class="row">
          <input type="checkbox" checked={!!kind} onChange={() => filter('kind', kind ? '' : 'batch')} />
          Only batches
        </label>
      </div>
      <Loaded load={load}>
        {({ runs }) => (
          <>
            {runs.length > 0 ? (
              <Runs key={search} runs={runs} />
            ) : (status ?? kind ?? agent ?? batch ?? label ?? cursor) ? (
              <Empty title="No run matches">Try fewer filters.</Empty>
            ) : (
              <Empty title="No runs yet">
                Start one with <code>longhaul run "your prompt"</code>.
              </Empty>
            )}
            <div class="row end">
              {cursor && <button onClick={() => setQuery({ cursor: undefined })}>Newest</button>}
              {runs.length === LIMIT && (
                <button onClick={() => (setQuery({ cursor: runs.at(-1)?.cursor }), scrollTo(0, 0))}>Older</button>
              )}
            </div>
          </>
        )}
      </Loaded>
    </div>
  );
}

/** The rows stand still while the pointer or the focus is among them. */
function Runs({ runs }: { runs: RunSummary[] }) {
  const [pointed, setPointed] = useState<RunSummary[]>();
  const [focused, setFocused] = useState<RunSummary[]>();
  const shown = pointed ?? focused ?? runs;
  return (
    <div
      onPointerEnter={() => setPointed(shown)}
      onPointerLeave={() => setPointed(undefined)}
      onFocusIn={() => setFocused(shown)}
      onFocusOut={() => setFocused(undefined)}
    >
      <Table name="runs" columns={['Run', 'Status', 'Agent', 'Size', 'Cost', 'Started']} rows={shown}>
        {(run) => [
          <a class="name" href={linkTo(run.id)}>
            {toLine(run.title || run.id, 90)}
            <small>
              {[
                run.title ? toLine(run.id) : run.kind,
                describeLabels(run.labels),
                toLine(run.error?.message ?? run.unreadable),
              ]
                .filter(Boolean)
                .join(' · ')}
            </small>
          </a>,
          <Badge status={run.status} />,
          run.agent,
          run.counts
            ? count(
                Object.values(run.counts).reduce((a, b) => a + b, 0),
                'row',
              )
            : count(run.steps ?? 0, 'step'),
          cost(run.usd),
          <Time at={run.startedAt} />,
        ]}
      </Table>
    </div>
  );
}
