/** A batch's progress in words, for the command and for its page in the Temporal UI. */
import { duration } from '../common/text.js';
import { dollars } from '../log/prices.js';
import type { Estimate } from './projection.js';
import type { BatchMemo } from './batch.js';

export const describeCounts = (counts: BatchMemo['counts']): string =>
  Object.entries(counts)
    .flatMap(([status, runs]) => (runs > 0 ? [`${runs.toLocaleString('en')} ${status}`] : []))
    .join(', ');

type Progress = Pick<BatchMemo, 'counts' | 'batched' | 'usd' | 'limit' | 'later' | 'projection'>;

export const describeProgress = ({ counts, batched, usd, limit }: Progress): string =>
  `${describeCounts(counts)}${batched ? ` (${batched.toLocaleString('en')} in message batches)` : ''}; ${dollars(usd)} of ${dollars(limit)}`;

export function describeOutlook(memo: Progress): string {
  if (!memo.projection) return describeProgress(memo);
  const { usd, msLeft } = memo.projection;
  const left = msLeft.expected > 0 && !memo.later && !memo.batched ? `, and ${duration(msLeft.expected)} left` : '';
  return `${describeProgress(memo)}; about ${dollars(usd.expected)} in all${left}`;
}

export const describeEstimate = ({ expected, low, high }: Estimate, unit: (n: number) => string): string =>
  `about ${unit(expected)} (${unit(low)} to ${unit(high)})`;
