/** What `onAlert` is told, and in which words. */
import type { RunError } from '../common/errors.js';
import { shellWord } from '../common/labels.js';
import { brief } from '../common/text.js';
import { dollars } from './prices.js';

export interface Alert<Context = unknown> {
  /** The id of the run, of the batch, or of a batch's first row that failed with this cause. */
  runId: string;
  /**
   * `failed`: a run has failed, or a batch has stopped. `stalled`: a request or a call has only been retried for
   * `alertAfter`. `late`: a job will miss its deadline, or has. `budget`: a job or a day has spent 80% of its dollars.
   */
  type: 'failed' | 'stalled' | 'late' | 'budget';
  /** What has happened and what to do. Its last line leads to the run. */
  message: string;
  /** The run's page in the Temporal UI, if the worker knows its address. */
  url?: string;
  context: Context;
}

export interface AlertTask {
  agent?: string;
  alert: Pick<Alert, 'runId' | 'type' | 'message'>;
  /** For a job that could not start. Any other has its own. */
  context?: unknown;
  /** The label of a daily budget. The ledger does not know its value. */
  per?: string;
  /** The execution that has started the alert's workflow, and whether that is about to close. */
  execution?: string;
  isEnding?: true;
}

const WARNING_SHARE = 0.8;

export const isNearlySpent = (usd: number, limit = Infinity): boolean => usd + 1e-9 >= limit * WARNING_SHARE;

/** `subject` begins a sentence, and `job` is what a person resumes. */
export function describeFailure(subject: string, { type, message }: RunError, job: string): string {
  const limit = /--max-(usd|steps)/.exec(type === 'BudgetExceeded' ? message : '')?.[0];
  return `${subject} (${type}): ${brief(message, 1000)}\nTo go on: longhaul resume ${shellWord(job)}${limit ? ` ${limit} N` : ''}`;
}

export const describeNearlySpent = (kind: 'run' | 'batch', id: string, usd: number, limit: number): string =>
  `The ${kind} ${id} has spent ${dollars(usd)} of its budget of ${dollars(limit)}, at which it stops with its work kept.\n` +
  `To let it spend more then: longhaul resume ${shellWord(id)} --max-usd N`;
