import type { RunErrorType } from '../common/errors.js';
import { Fault } from '../log/attempt.js';
import type { ActivityAttempt } from './attempt.js';

const MAX_CRASHES = 10;

/** A user's code can end its worker, as by running out of memory, and Temporal would try it again for ever. */
export async function limitCrashes<T>(
  { name, type }: { name: string; type?: RunErrorType },
  attempt: Pick<ActivityAttempt, 'checkpoint' | 'context' | 'record'>,
  work: () => Promise<T>,
): Promise<T> {
  const { starts = 0 } = attempt.checkpoint;
  if (starts >= MAX_CRASHES) throw new Fault(`The worker died ${starts + 1} times while it ran ${name}.`, type);
  // A record costs a commit, so the first attempt goes without.
  if (attempt.context.info.attempt > 1) await attempt.record({ starts: starts + 1 });
  return work().finally(() => (attempt.checkpoint.starts = starts));
}
