import { setCurrentDetails, upsertMemo } from '@temporalio/workflow';
import { verbatim } from '../common/labels.js';
import type { Scheduler } from './scheduler.js';
import { describeOutlook } from './words.js';

/** Updates what clients and the Temporal UI show of the batch. */
export function publish(scheduler: Scheduler): void {
  const memo = scheduler.memo();
  upsertMemo({ longhaulBatch: memo });
  // Outside a code span, the UI takes what is between two dollar signs for a formula.
  setCurrentDetails(verbatim(describeOutlook(memo), 300));
}
