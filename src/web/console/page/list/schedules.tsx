import type { ListedSchedule } from '../../listing.js';
import { useLoad } from '../load.js';
import { Badge, clock, RunLink, Status } from '../parts/facts.js';
import { Empty, Loaded, withoutCommands } from '../parts/states.js';
import { Table } from '../parts/table.js';
import { toLine } from '../parts/text.js';

export function SchedulesPage() {
  return (
    <div class="stack">
      <header>
        <h1>Schedules</h1>
        <p class="muted">Runs and batches that start by themselves.</p>
      </header>
      <Loaded load={useLoad<ListedSchedule[]>('schedules', { every: 10_000 })}>
        {(schedules) =>
          schedules.length === 0 ? (
            <Empty title="No schedules yet">
              Add one with <code>longhaul schedule add</code>.
            </Empty>
          ) : (
            <Table name="schedules" columns={['Schedule', 'When', 'Agent', 'Next', 'Latest']} rows={schedules}>
              {({ name, job, cron, timeZone, paused, nextAt, latest, started, unreadable }) => [
                <span class="name">
                  {toLine(name)}
                  <small>{toLine(unreadable ?? job?.prompt ?? job?.each)}</small>
                </span>,
                <span class="name">
                  <code>{cron}</code>
                  <small>{timeZone}</small>
                </span>,
                job?.agent,
                paused ? <Badge status="paused" /> : nextAt && <Next at={nextAt} timeZone={timeZone} />,
                latest && (
                  <span class="name">
                    <Status {...started} status={latest.status} /> {started && <RunLink id={started.id} />}
                    <small>{toLine(withoutCommands(latest.error?.message ?? ''), 300)}</small>
                  </span>
                ),
              ]}
            </Table>
          )
        }
      </Loaded>
    </div>
  );
}

function Next({ at, timeZone }: { at: string; timeZone?: string }) {
  const [there, here] = [clock(at, timeZone), clock(at)];
  return (
    <span class="name">
      {there}
      {here !== there && <small>Your time: {here}</small>}
    </span>
  );
}
