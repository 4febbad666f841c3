import { useMemo } from 'preact/hooks';
import { clock, cost } from '../parts/facts.js';
import type { Batch, Row } from './rows.js';

const MAX_POINTS = 300;

/** The lines stretch with the page, and their labels stand above the plot, where no line can cross them. */
export function Plot({ batch, rows }: { batch: Batch; rows: Row[] }) {
  const sums = useMemo(() => sumSpend(rows), [rows]);
  const start = Math.min(Date.parse(batch.startedAt), sums[0]?.at ?? Infinity);
  const now = Math.max(batch.endedAt ? Date.parse(batch.endedAt) : Date.now(), sums.at(-1)?.at ?? 0);
  const deadline = batch.deadline ? Date.parse(batch.deadline) : undefined;
  const end = Math.max(now, deadline ?? 0, start + 1);
  const spent = Math.max(batch.usd, sums.at(-1)?.usd ?? 0);
  // A budget far above the spend would flatten the line.
  const hasBudget = batch.limit > 0 && batch.limit <= spent * 10;
  const top = Math.max(spent, hasBudget ? batch.limit : 0, 0.0001) * 1.05;
  const x = (at: number) => (100 * (at - start)) / (end - start);
  const y = (usd: number) => 100 - (100 * usd) / top;
  const line = `M0,100 ${[...sums, { at: now, usd: spent }].map(({ at, usd }) => `H${x(at)} V${y(usd)}`).join(' ')}`;
  const label = (at: number) => (end - start < 600_000 ? new Date(at).toLocaleTimeString() : clock(at));
  return (
    <figure class="stack tight">
      <p class="row legend">
        <strong class="grow">{cost(spent)}</strong>
        {batch.limit > 0 && (
          <span>{hasBudget ? `╌ Budget ${cost(batch.limit)}` : `Budget ${cost(batch.limit)}, far above`}</span>
        )}
        {deadline && <span>╎ Deadline</span>}
      </p>
      <div class="plot" role="img" aria-label={`Spend over time: ${cost(spent)} of a budget of ${cost(batch.limit)}`}>
        <svg viewBox="0 0 100 100" preserveAspectRatio="none">
          <path class="area" d={`${line} V100 Z`} />
          <path class="line" d={line} />
          {hasBudget && <path class="limit" d={`M0,${y(batch.limit)} H100`} />}
          {deadline && <path class="limit" d={`M${x(deadline)},0 V100`} />}
        </svg>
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
