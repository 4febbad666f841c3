import { condition, setCurrentDetails } from '@temporalio/workflow';
import type { Asked } from '../log/entries.js';
import type { Run } from './run.js';
import { signal } from './schedule.js';
import { publish, reportSpend } from './status.js';

interface Wait {
  /** Names the wait's bar in the Temporal UI's timeline. */
  label?: string;
  /** What the run's page says meanwhile. Default: the label. */
  details?: string;
  /** Whether the wait has ended before its time, as by an entry in the log. */
  isOver: () => boolean;
  timer?: { until: number; onTime: () => Promise<void> };
  /** Somebody outside has to act, so the run shows as waiting. A sub-agent passes `relay` on to its parent. */
  outside?: { relay?: Asked };
}

/** The one way in which a run waits for an approval, an answer, a message, a sleep or a retry. It costs nothing. */
export async function wait(run: Run, { label, details = label, isOver, timer, outside }: Wait): Promise<void> {
  setCurrentDetails(details ?? '');
  run.member.update();
  if (timer && !outside) {
    const left = timer.until - Date.now();
    return left > 0 && (await condition(isOver, left, { summary: label })) ? undefined : timer.onTime();
  }
  publish(run);
  await reportSpend(run);
  const [{ parent }, relay] = [run.input, outside?.relay];
  if (parent && relay) await signal(parent.id, 'approvalNeeded', relay);
  // Even a wait without an end gets a timer, which the Temporal UI shows as a bar that is still open.
  if (label) {
    condition(isOver, timer ? Math.max(1, timer.until - Date.now()) : '100 years', { summary: label })
      .then(() => (isOver() ? undefined : timer?.onTime()))
      .catch(() => 'the run was cancelled');
  }
  await condition(isOver);
  publish(run);
  if (parent && relay && !run.failing) await signal(parent.id, 'withdrawn', relay.via);
}
