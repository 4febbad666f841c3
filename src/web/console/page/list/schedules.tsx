import type { ScheduleSummary } from '../../../../client/index.js';
import { useLoad } from '../load.js';
import { Badge, clock, RunLink } from '../parts/facts.js';
import { Empty, Loaded } from '../parts/states.js';
import { Table } from '../parts/table.js';
import { toLine } from '../parts/text.js';

export function SchedulesPage() {
  return (
    <div class="stack">
      <header>
        <h1>Schedules</h1>
        <p class="muted">Runs and batches that start by themselves.</p>
      </header>
      <Loaded load={useLoad<{ schedules: ScheduleSummary[] }>('schedules', { every: 10_000 })}>
        {({ schedules }) =>
          schedules.length === 0 ? (
            <Empty title="No schedules yet">
              Add one with <code>longhaul schedule add</code>.
            </Empty>
          ) : (
            <Table name="schedules" columns={['Schedule', 'When', 'Agent', 'Next', 'Latest']} rows={schedules}>
              {({ name, job, cron, timeZone, paused, nextAt, latest, unreadable }) => [
                <span class="name">
                  {toLine(name)}
                  <small>{toLine(unreadable ?? job?.prompt ?? job?.each)}</small>
                </span>,
                <span class="name">
                  <code>{cron}</code>
                  <small>{timeZone}</small>
                </span>,
                job?.agent,
                paused ? <Badge status="paused" /> : nextAt && clock(nextAt),
                latest && (
                  <span class="name">
                    <Badge status={latest.status} /> <RunLink id={latest.id} />
                    <small>{toLine(latest.error?.message)}</small>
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
