import { useMemo } from 'preact/hooks';
import { clock, cost } from '../parts/facts.js';
import type { Batch, Row } from './rows.js';

const MAX_POINTS = 300;

/** The lines stretch with the page, and the labels are HTML so that they keep their size. */
export function Plot({ batch, rows }: { batch: Batch; rows: Row[] }) {
  const sums = useMemo(() => sumSpend(rows), [rows]);
  const start = Math.min(Date.parse(batch.startedAt), sums[0]?.at ?? Infinity);
  const now = Math.max(batch.endedAt ? Date.parse(batch.endedAt) : Date.now(), sums.at(-1)?.at ?? 0);
  const deadline = batch.deadline ? Date.parse(batch.deadline) : undefined;
  const end = Math.max(now, deadline ?? 0, start + 1);
  const spent = Math.max(batch.usd, sums.at(-1)?.usd ?? 0);
  // A budget far above the spend would flatten the line.
  const hasBudget = batch.limit > 0 && batch.limit <= spent * 10;
  const top = Math.max(spent, hasBudget ? batch.limit : 0, 0.0001) * 1.15;
  const x = (at: number) => (100 * (at - start)) / (end - start);
  const y = (usd: number) => 100 - (100 * usd) / top;
  const line = `M0,100 ${[...sums, { at: now, usd: spent }].map(({ at, usd }) => `H${x(at)} V${y(usd)}`).join(' ')}`;
  const label = (at: number) => (end - start < 600_000 ? new Date(at).toLocaleTimeString() : clock(at));
  return (
    <figure class="stack tight">
      <div class="plot" role="img" aria-label={`Spend over time: ${cost(spent)} of a budget of ${cost(batch.limit)}`}>
        <svg viewBox="0 0 100 100" preserveAspectRatio="none">
          <path class="area" d={`${line} V100 Z`} />
          <path class="line" d={line} />
          {hasBudget && <path class="limit" d={`M0,${y(batch.limit)} H100`} />}
          {deadline && <path class="limit" d={`M${x(deadline)},0 V100`} />}
        </svg>
        {batch.limit > 0 && (
          <span style={{ left: '0', bottom: `${hasBudget ? 100 - y(batch.limit) : 90}%` }}>
            Budget {cost(batch.limit)}
            {!hasBudget && ', far above'}
          </span>
        )}
        {deadline && <span style={{ right: `${Math.min(100 - x(deadline), 80)}%`, top: '0' }}>Deadline</span>}
        <strong style={{ right: `${Math.min(100 - x(now), 85)}%`, bottom: `${Math.min(100 - y(spent), 76)}%` }}>
          {cost(spent)}
        </strong>
      </div>
      <figcaption class="row muted">
        <span class="grow">{label(start)}</span>
        {label(end)}
      </figcaption>
    </figure>
  );
}

function sumSpend(rows: Row[]) {
  const ended = rows.flatMap(({ endedAt, usd = 0 }) => (endedAt ? [{ at: Date.parse(endedAt), usd }] : []));
  let sum = 0;
  const sums = ended.toSorted((a, b) => a.at - b.at).map(({ at, usd }) => ({ at, usd: (sum += usd) }));
  const stride = Math.ceil(sums.length / MAX_POINTS);
  return sums.filter((_, index) => index % stride === 0 || index === sums.length - 1);
}
