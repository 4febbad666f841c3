import { render } from 'preact';
import { useErrorBoundary, useLayoutEffect } from 'preact/hooks';
import type { Listed } from '../listing.js';
import { BatchPage } from './batch/page.js';
import { CostPage } from './cost/page.js';
import { InboxPage } from './inbox/page.js';
import { ListPage } from './list/runs.js';
import { SchedulesPage } from './list/schedules.js';
import { useLoad } from './load.js';
import { Empty, Loaded, Problem } from './parts/states.js';
import { ThemeButton } from './parts/theme.js';
import { route } from './route.js';
import { RunPage } from './run/page.js';
import { isRefused, token } from './token.js';

const PAGES: Record<string, string> = { inbox: 'Inbox', runs: 'Runs', schedules: 'Schedules', cost: 'Cost' };

function App() {
  const { page, id } = route.value;
  useLayoutEffect(() => {
    document.title = `${id || (PAGES[page] ?? 'Not found')} · longhaul`;
    document.querySelector('main')?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [page, id]);
  return (
    <>
      <header class="top">
        <span class="brand">longhaul</span>
        <nav aria-label="Pages">
          {Object.entries(PAGES).map(([name, label]) => (
            <a href={`#/${name}`} aria-current={name === page ? 'page' : undefined}>
              {label}
            </a>
          ))}
        </nav>
        <ThemeButton />
      </header>
      <main tabIndex={-1}>
        <Page key={`${page}/${id}`} page={page} id={id} />
      </main>
    </>
  );
}

function Page({ page, id }: { page: string; id: string }) {
  const [error, retry] = useErrorBoundary() as [Error | undefined, () => void];
  if (error) return <Problem error={error} retry={retry} />;
  if (!token.value || isRefused.value) {
    return (
      <Empty title={token.value ? 'This token is wrong' : 'The console needs its token'}>
        Open the whole link that <code>longhaul console</code> prints. The token is a part of it.
      </Empty>
    );
  }
  if (page === 'inbox') return <InboxPage key={route.value.query.batch} />;
  if (page === 'schedules') return <SchedulesPage />;
  if (page === 'cost') return <CostPage />;
  if (id) return <RunOrBatch id={id} />;
  return page === 'runs' ? <ListPage /> : <Empty title="There is no such page">Choose one at the top.</Empty>;
}

function RunOrBatch({ id }: { id: string }) {
  return (
    <Loaded load={useLoad<Listed>(`find/${encodeURIComponent(id)}`)}>
      {(found) => (found.kind === 'batch' ? <BatchPage summary={found} /> : <RunPage summary={found} />)}
    </Loaded>
  );
}

render(<App />, document.body);
