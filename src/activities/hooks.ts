import { runUserCode } from '../agent/user-code.js';
import { backOff } from '../common/backoff.js';
import { errorMessage } from '../common/errors.js';
import { type Attempt, Fault, TryAgain } from '../log/attempt.js';

const HOOK_TRIES = 10;
const HOOK_TIMEOUT_MS = 60_000;

/** Runs one of an agent's hooks. One that throws is tried again, for about a quarter of an hour. */
export async function runHook(name: string, hook: () => unknown, { signal, checkpoint }: Attempt): Promise<void> {
  await runUserCode(HOOK_TIMEOUT_MS, hook, signal).catch((error: unknown) => {
    const message = `${name} failed: ${errorMessage(error)}`;
    const failures = (checkpoint.failures = (checkpoint.failures ?? 0) + 1);
    if (failures >= HOOK_TRIES) throw new Fault(message);
    throw new TryAgain(message, backOff(failures, { firstMs: 2000, maxMs: Infinity }));
  });
}
