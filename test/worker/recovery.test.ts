import { defineAgent } from '../../src/index.js';
import { sequence, toolCall } from '../../src/testing/index.js';
import { releaseActivities } from '../../src/worker/host/recovery.js';
import { startStack, until } from '../support/stack.js';
import { puppet, triesOf } from '../support/tools.js';

let stack;
beforeAll(async () => {
  stack = await startStack([defineAgent({ name: 'main', tools: [puppet('act')] })], { worker: { identity: 'dead' } });
});
afterAll(() => stack.close());

test("the calls of the worker that is named, and no other's, are retried with their heartbeat details in place", async () => {
  const run = await stack.start(sequence([toolCall('act', { tag: 'held', ms: 600_000 })]));
  await until(() => triesOf('held').length);
  // The search is what finds the run.
  await until(async () => (await stack.temporal.workflow.count(`WorkflowId = '${run.id}'`)).count);
  const pending = async () => (await stack.temporal.workflow.getHandle(run.id).describe()).raw.pendingActivities[0];
  await releaseActivities('another', stack.temporal);
  expect((await pending()).lastFailure?.message).not.toBe('The worker died');
  await releaseActivities('dead', stack.temporal);
  const { lastFailure, heartbeatDetails } = await pending();
  expect(lastFailure.message).toBe('The worker died');
  expect(JSON.parse(Buffer.from(heartbeatDetails.payloads[0].data))).toMatchObject({ starts: 1, running: {} });
  await run.cancel();
});
