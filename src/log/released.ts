/** In format 2, signals told a run that its request had left for a message batch, and what had become of it. */
import type { BatchedResult, Queued } from './pool.js';
import type { Spend } from './prices.js';

export interface Submitted {
  type: 'submitted';
  id: string;
  /** The workflow that follows its message batch. */
  tracker: string;
  /** Unknown if the API's answer was lost. */
  messageBatch?: string;
}

export interface Returned {
  type: 'returned';
  id: string;
  result: BatchedResult;
  spend?: Spend;
}

export interface PooledRequest extends Omit<Queued, 'type'>, Partial<Omit<Submitted, 'type' | 'id'>> {
  returned?: Pick<Returned, 'result' | 'spend'>;
  /** A message came while the run was stopped, so the reply's calls do not run. */
  isOutdated?: true;
  /** The agent has changed since, so the reply only counts for the bill. */
  isStale?: true;
}
