import type { Cost } from '../../../../client/index.js';
import { count } from '../../../../common/text.js';
import { readDate } from '../../../../common/time.js';
import { useLoad } from '../load.js';
import { cost } from '../parts/facts.js';
import { Empty, Loaded, Notices } from '../parts/states.js';
import { Table } from '../parts/table.js';
import { toLine } from '../parts/text.js';
import { route, setQuery, toSearch } from '../route.js';
import { DayPlot } from './plot.js';

const DAY_MS = 86_400_000;
const SPANS = [7, 30, 90];

export function CostPage() {
  const { days: asked, by = 'agent', label } = route.value.query;
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  const span = SPANS.find((each) => each === Number(asked)) ?? 7;
  const today = Date.parse(readDate(Date.now(), timeZone));
  const dates = Array.from({ length: span }, (_, n) => readDate(today - (span - 1 - n) * DAY_MS, 'UTC'));
  const toPath = (group: string) => `cost${toSearch({ since: dates[0], timeZone, by: group })}`;
  const name = by === 'label' ? (label ?? 'tenant') : by;
  const byDay = useLoad<Cost>(toPath('day'));
  const byGroup = useLoad<Cost>(toPath(by === 'label' ? `label:${name}` : by));
  return (
    <div class="stack">
      <header>
        <h1>Cost</h1>
        <p class="muted">
          Each dollar counts on the day that it was spent, in {timeZone}. Runs that were deleted or have passed
          retention are left out, so the bill may be higher.
        </p>
      </header>
      <div class="row">
        <select aria-label="Period" value={span} onChange={(event) => setQuery({ days: event.currentTarget.value })}>
          {SPANS.map((days) => (
            <option value={days}>The last {days} days</option>
          ))}
        </select>
        <select aria-label="Group" value={by} onChange={(event) => setQuery({ by: event.currentTarget.value })}>
          {['agent', 'model', 'day', 'label'].map((group) => (
            <option value={group}>By {group}</option>
          ))}
        </select>
        {by === 'label' && (
          <input
            aria-label="Label"
            key={name}
            defaultValue={name}
            onChange={(event) => setQuery({ label: event.currentTarget.value.trim() })}
          />
        )}
      </div>
      <Loaded load={byDay}>
        {(days) => (
          <>
            <Notices notices={days.unreadable ? [`${count(days.unreadable, 'run')} cannot be read.`] : []} />
            {days.groups.length === 0 ? (
              <Empty title="Nothing was spent">No stored run has a cost in these days.</Empty>
            ) : (
              <>
                <DayPlot dates={dates} days={days} />
                <Loaded load={byGroup}>{(groups) => <Groups name={name} groups={groups} />}</Loaded>
              </>
            )}
          </>
        )}
      </Loaded>
    </div>
  );
}

function Groups({ name, groups }: { name: string; groups: Cost }) {
  return (
    <Table name="costs" columns={[name, 'Cost', 'Share']} rows={groups.groups}>
      {({ key, usd }) => [
        key ? toLine(key) : <span class="muted">(none)</span>,
        cost(usd),
        `${Math.round((100 * usd) / groups.usd)}%`,
      ]}
    </Table>
  );
}
