import { launchRuns } from '../../src/activities/batch/launch.js';

test('a launch that is cancelled starts no more runs, and cancels those that were on their way', async () => {
  const abort = new AbortController();
  const [started, cancelled] = [[], []];
  const workflow = {
    async start(_type, { workflowId }) {
      started.push(workflowId);
      await new Promise(setImmediate);
      attempt.isCancelled = true;
      abort.abort(new Error('Cancelled'));
    },
    getHandle: (id) => ({ cancel: async () => cancelled.push(id) }),
  };
  const attempt = { client: { workflow }, context: { info: { attempt: 1 } }, signal: abort.signal };
  const runs = Array.from({ length: 40 }, (_, n) => ({ item: { id: `b/${n}`, prompt: 'go' }, seq: 1 }));
  await expect(launchRuns({ batch: 'b', runs }, async () => [], attempt)).rejects.toThrow('Cancelled');
  await new Promise(setImmediate);
  expect([started.length, cancelled]).toEqual([16, started]);
});
