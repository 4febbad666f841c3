import type { Cost } from '../../../../client/index.js';
import { cost } from '../parts/facts.js';

/** A bar for each date. The dashed line is the dearest day, which gives the scale. */
export function DayPlot({ dates, days }: { dates: string[]; days: Cost }) {
  const sums = new Map(days.groups.map(({ key, usd }) => [key, usd]));
  const top = Math.max(...sums.values());
  return (
    <figure class="stack tight">
      <p class="row legend">
        <strong class="grow">{cost(days.usd)} in all</strong>
        <span>╌ Dearest day {cost(top)}</span>
      </p>
      <div class="plot" role="img" aria-label={`Cost by day: ${cost(days.usd)} in all, and at most ${cost(top)} a day`}>
        <svg viewBox={`0 0 ${dates.length} 100`} preserveAspectRatio="none">
          {dates.map((date, index) => {
            const usd = sums.get(date) ?? 0;
            const height = (100 * usd) / top;
            return (
              <rect x={index + 0.15} y={100 - height} width={0.7} height={height}>
                <title>{`${date}: ${cost(usd)}`}</title>
              </rect>
            );
          })}
          <path class="limit" d={`M0,0 H${dates.length}`} />
        </svg>
      </div>
      <figcaption class="row muted">
        <span class="grow">{dates[0]}</span>
        {dates.at(-1)}
      </figcaption>
    </figure>
  );
}
