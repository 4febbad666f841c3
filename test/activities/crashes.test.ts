import { limitCrashes } from '../../src/activities/crashes.js';

/** Temporal's attempt `number`, after earlier ones that left `kept` on the server. */
function makeAttempt(number, kept) {
  const checkpoint = { ...kept };
  return {
    checkpoint,
    context: { info: { attempt: number } },
    record: async (more) => [kept, checkpoint].forEach((each) => Object.assign(each, more)),
  };
}
const HOOK = { name: 'verify', type: 'Unverified' };

test('code that ends its worker every time is given up, by name', async () => {
  const kept = {};
  for (let number = 1; number <= 11; number++) {
    await new Promise((begun) => void limitCrashes(HOOK, makeAttempt(number, kept), () => new Promise(() => begun())));
  }
  await expect(limitCrashes(HOOK, makeAttempt(12, kept), async () => 'ran')).rejects.toMatchObject({
    type: 'Unverified',
    message: 'The worker died 11 times while it ran verify.',
  });
});

test('an attempt that throws is no crash', async () => {
  const attempt = makeAttempt(5, { starts: 2 });
  await expect(limitCrashes(HOOK, attempt, () => Promise.reject(new Error('Later')))).rejects.toThrow('Later');
  expect(attempt.checkpoint.starts).toBe(2);
});
