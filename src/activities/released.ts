/** What only the workflows of 0.1.0 and 0.2.0 need from a worker. */
import type { StoredOutcome } from '../log/migrate.js';

/** The newest format that those workflows read. */
const format = 2;

/** They refuse an outcome that names a newer format. */
export function toReleasedOutcome(outcome: StoredOutcome): StoredOutcome {
  return outcome.type === 'opened' && outcome.service
    ? { ...outcome, format, spec: { ...outcome.spec, format } }
    : { ...outcome, format };
}

export const releasedActivities = {
  /** 0.1.0 looks for a format only in an `opened` entry, so this shape makes it refuse the run from here on. */
  upgradeRun: async (): Promise<StoredOutcome> => ({ type: 'opened', spec: { format }, format }),
};
