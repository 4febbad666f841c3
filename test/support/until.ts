import { setTimeout as sleep } from 'node:timers/promises';

/** The first truthy value of `check`. The deadline only turns a hang into a message. */
export async function until(check, seconds = 90) {
  for (const deadline = Date.now() + seconds * 1000; Date.now() < deadline; await sleep(25)) {
    const value = await check();
    if (value) return value;
  }
  throw new Error(`Never true: ${check}`);
}
