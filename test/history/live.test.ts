import { RunReader } from '../../src/history/reader.js';
import { defineAgent } from '../../src/index.js';
import { startStack } from '../support/stack.js';

let s;
beforeAll(async () => {
  s = await startStack([defineAgent({ name: 'plain' })]);
  await s.stopWorkers();
});
afterAll(() => s.close());

/** A reader that has seen the retry of a failed workflow task, whose events are not stored yet. */
async function readAfterFailedTask(id) {
  const { workflowService, options } = s.temporal;
  const { namespace } = options;
  const run = await s.temporal.workflow.start('agentRun', { workflowId: id, taskQueue: id, args: [{ prompt: 'go' }] });
  const { taskToken } = await s.temporal.withDeadline(Date.now() + 60_000, () =>
    workflowService.pollWorkflowTaskQueue({ namespace, taskQueue: { name: id } }),
  );
  await workflowService.respondWorkflowTaskFailed({ namespace, taskToken });
  const reader = new RunReader(s.temporal, id);
  await reader.snapshot();
  return { run, reader };
}

test('a reader sees the end that follows a failed workflow task', async () => {
  const { run, reader } = await readAfterFailedTask('terminated');
  await run.terminate();
  expect((await reader.snapshot()).ending).toMatchObject({ status: 'cancelled' });
});

test('a reader sees the message that follows a failed workflow task', async () => {
  const { run, reader } = await readAfterFailedTask('signalled');
  await run.signal('message', 'hello');
  const fresh = new RunReader(s.temporal, 'signalled');
  const [known, all] = [await reader.snapshot(), await fresh.snapshot()];
  expect((await fresh.state(all)).inbox).toContain('hello');
  expect(await reader.state(known)).toEqual(await fresh.state(all));
});
