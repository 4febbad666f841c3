/** Lets a call begin only at its turn under its tool's rate limit. */
import { setTimeout as sleep } from 'node:timers/promises';
import { type Postponed, toPlace } from '../log/entries.js';
import type { CallAttempt } from './attempt.js';
import type { Call } from './prepare.js';

/** A call waits this long for its turn in the worker. The rest of the wait is a timer, which holds no slot. */
const LEAD_MS = 1000;
/** Calls that have missed their turns, as in an outage, must not all begin at once. */
const MAX_LATE_MS = 500;
const MAX_EXTRA_LEAD_MS = 5000;

export async function checkRateLimit(call: Call, attempt: CallAttempt): Promise<Postponed | undefined> {
  const { task, tool, tries, since } = call;
  if (!tool.rateLimit) return undefined;
  const { perSecond, key = tool.name } = tool.rateLimit;
  let turnAt = attempt.checkpoint.starts ? undefined : task.tries?.turnAt;
  const now = Date.now();
  if (!turnAt || now > turnAt + MAX_LATE_MS) {
    // With slow hooks or a busy worker, a call that always woke a second early would miss every turn.
    const lead = LEAD_MS + (now - since) + Math.min(now - (turnAt ?? now), MAX_EXTRA_LEAD_MS);
    turnAt = Math.ceil(await attempt.reserveTurn(key, perSecond));
    const until = turnAt - lead;
    if (until > Date.now() + LEAD_MS / 2)
      return { type: 'postponed', ...toPlace(task), until, tries: { ...tries, turnAt } };
  }
  if (turnAt > Date.now()) await sleep(turnAt - Date.now(), undefined, { signal: attempt.signal });
  return undefined;
}
