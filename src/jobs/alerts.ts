/** Which alerts a batch gives: one for each cause, however many rows have it. */
import type { RunError } from '../common/errors.js';
import { shellWord } from '../common/labels.js';
import { count, duration, iso } from '../common/text.js';
import { type AlertTask, describeFailure, describeNearlySpent, isNearlySpent } from '../log/alert.js';
import type { BatchInput, BatchMemo, SavedAlerts } from './batch.js';

/** Fewer rows say too little of how long the rest will take. */
const LEAST_SAMPLE = 5;

export class BatchAlerts {
  readonly saved: SavedAlerts;

  constructor(
    private readonly id: string,
    private readonly input: BatchInput,
  ) {
    const wasWarned = isNearlySpent(input.spentBefore ?? 0, input.usd);
    this.saved = input.carried?.alerts ?? { causes: wasWarned ? [`budget ${input.usd}`] : [], due: [] };
  }

  /** `isBatchSpent` tells the batch's budget from a row's own. */
  noteFailure(run: string, error: RunError, isBatchSpent: boolean): void {
    // No worker could call the hook of an agent that none has.
    if (error.type === 'UnknownAgent') return;
    const whose = error.type !== 'BudgetExceeded' ? '' : error.daily ? 'day' : isBatchSpent ? 'batch' : 'row';
    const subject =
      run === this.id ? `The batch ${run} has stopped` : `The row ${run} is the first to fail in this way`;
    this.#add(`failed ${error.type} ${whose}`, run, 'failed', describeFailure(subject, error, this.id));
  }

  /** After a resume, the same failure is news again. */
  forgetFailures(): void {
    this.saved.causes = this.saved.causes.filter((cause) => !cause.startsWith('failed'));
  }

  /** Gives the alerts that have not been given. */
  take(memo: BatchMemo, now: number): SavedAlerts['due'] {
    const { usd, limit, deadline, stopped } = memo;
    if (!this.input.lendsOnly) {
      if (isNearlySpent(usd, limit)) {
        this.#add(`budget ${limit}`, this.id, 'budget', describeNearlySpent('batch', this.id, usd, limit));
      }
      const lateness = !stopped && describeLateness(this.id, memo, now);
      if (lateness) this.#add(`late ${deadline}`, this.id, 'late', lateness);
      if (stopped) this.noteFailure(this.id, stopped, true);
    }
    return this.saved.due.splice(0);
  }

  #add(cause: string, runId: string, type: AlertTask['alert']['type'], message: string): void {
    if (this.saved.causes.includes(cause)) return;
    this.saved.causes.push(cause);
    this.saved.due.push({ runId, type, message });
  }
}

/** It goes by the low end of the projection, so that it seldom cries wolf. */
function describeLateness(id: string, { counts, deadline, projection, sample }: BatchMemo, now: number) {
  const left = counts.queued + counts.running + counts.waiting;
  const needsMs = projection && (sample?.count ?? 0) >= LEAST_SAMPLE ? projection.msLeft.low : 0;
  if (deadline === undefined || left === 0 || now + needsMs < deadline) return undefined;
  const news = `The batch ${id} ${now < deadline ? 'will miss' : 'has missed'} its deadline, ${iso(deadline)}.`;
  const rest = `It goes on with ${count(left, 'row')}${needsMs > 0 ? `, for ${duration(needsMs)} or more` : ''}.`;
  const advice =
    counts.waiting === left
      ? 'They wait. To see who has to decide: longhaul approvals'
      : `To run more at a time: longhaul resume ${shellWord(id)} --concurrency N`;
  return `${news} ${rest}\n${advice}`;
}
