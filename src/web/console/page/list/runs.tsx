import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { count } from '../../../../common/text.js';
import type { Listed, ListPage as Page } from '../../listing.js';
import { useLoad } from '../load.js';
import { Badge, cost, describeLabels, FORKS, Status, Time } from '../parts/facts.js';
import { Empty, Loaded, withoutCommands } from '../parts/states.js';
import { StatusFilter, Table } from '../parts/table.js';
import { toLine } from '../parts/text.js';
import { linkTo, route, setQuery, toSearch } from '../route.js';

const FILTERS = { find: 'Id or prompt', agent: 'Agent', batch: 'Batch', label: 'Label=value' };

const filter = (name: string, value: string) => setQuery({ [name]: value.trim(), pages: undefined });

export function ListPage() {
  const { status, kind, find, agent, batch, label, pages } = route.value.query;
  // The server pages only forwards, so the address keeps the cursor of each page so far.
  const cursors = pages?.split(',') ?? [];
  const turn = (to: string[]) => (setQuery({ pages: to.join(',') }), scrollTo(0, 0));
  const search = toSearch({ status, kind, find, agent, batch, label, cursor: cursors.at(-1) });
  const load = useLoad<Page>(`list${search}`, { every: find ? 20_000 : 5000 });
  return (
    <div class="stack">
      <header>
        <h1>Runs</h1>
        <p class="muted">Open runs and batches first, then those that ended last.</p>
      </header>
      <div class="row" role="search">
        {Object.entries(FILTERS).map(([name, hint]) => (
          <TextFilter name={name} hint={hint} />
        ))}
        <StatusFilter
          statuses={['running', 'waiting', 'completed', 'failed', 'cancelled']}
          onChange={(value) => filter('status', value)}
        />
        <label class="row">
          <input type="checkbox" checked={!!kind} onChange={() => filter('kind', kind ? '' : 'batch')} />
          Only batches
        </label>
      </div>
      <Loaded load={load}>
        {({ runs, next }) => (
          <>
            {runs.length > 0 ? (
              <Runs key={search} runs={runs} />
            ) : search ? (
              <Empty title="No run matches">{next ? 'There are older runs to search.' : 'Try fewer filters.'}</Empty>
            ) : (
              <Empty title="No runs yet">
                Start one with <code>longhaul run "your prompt"</code>.
              </Empty>
            )}
            <div class="row end">
              {cursors.length > 1 && <button onClick={() => turn([])}>Newest</button>}
              {cursors.length > 0 && <button onClick={() => turn(cursors.slice(0, -1))}>Newer</button>}
              {next && <button onClick={() => turn([...cursors, next])}>Older</button>}
            </div>
          </>
        )}
      </Loaded>
    </div>
  );
}

/** It applies on Enter or on leaving it, and shows what applies whenever the address changes. */
function TextFilter({ name, hint }: { name: string; hint: string }) {
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    if (input.current) input.current.value = route.value.query[name] ?? '';
  }, [route.value]);
  return (
    <input
      ref={input}
      type="search"
      aria-label={hint}
      placeholder={hint}
      onInput={(event) => event.currentTarget.value === '' && filter(name, '')}
      onChange={(event) => filter(name, event.currentTarget.value)}
    />
  );
}

/** The rows keep their places while the pointer or the focus is among them. */
function Runs({ runs }: { runs: Listed[] }) {
  const [pointed, setPointed] = useState<Listed[]>();
  const [focused, setFocused] = useState<Listed[]>();
  const shown = (pointed ?? focused ?? runs).map((run) => runs.find(({ id }) => id === run.id) ?? run);
  return (
    <div
      onPointerEnter={({ pointerType }) => pointerType !== 'touch' && setPointed(shown)}
      onPointerLeave={() => setPointed(undefined)}
      onFocusIn={() => setFocused(shown)}
      onFocusOut={() => setFocused(undefined)}
    >
      <Table name="runs" columns={['Run', 'Status', 'Agent', 'Size', 'Cost', 'Started']} rows={shown}>
        {(run) => [
          <a class="name" href={linkTo(run.id)}>
            {toLine(run.title || run.id, 90)}
            <small>{describe(run)}</small>
          </a>,
          runs.includes(run) ? <Status {...run} /> : <Badge status="moved">no longer in this list</Badge>,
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

function describe({ id, title, kind, labels, forkOf, isExperiment, error, unreadable }: Listed): string {
  const fork = forkOf ? `${FORKS[forkOf.kind]} of ${toLine(forkOf.id)}` : isExperiment && 'Fork';
  const problem = toLine(error ? withoutCommands(error.message) : unreadable);
  return [fork, title ? toLine(id) : kind, describeLabels(labels), problem].filter(Boolean).join(' · ');
}
