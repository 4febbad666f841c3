import { setTimeout as sleep } from 'node:timers/promises';

/** Returns the first truthy answer of `check`, or `undefined` once the time is up. */
export async function pollFor<T>(check: () => T | Promise<T>, timeoutMs: number): Promise<T | undefined> {
  for (const deadline = performance.now() + timeoutMs; performance.now() < deadline; await sleep(10)) {
    const answer = await check();
    if (answer) return answer;
  }
  return undefined;
}
