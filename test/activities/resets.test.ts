import { randomUUID } from 'node:crypto';
import { replay } from '../../src/history/replay/index.js';
import { defineAgent, subagent } from '../../src/index.js';
import { apiError, sequence, text, toolCall } from '../../src/testing/index.js';
import { startStack, until } from '../support/stack.js';
import { DOLLAR, puppet, triesOf } from '../support/tools.js';

const tools = [puppet('charge'), puppet('refund', { needsApproval: true }), puppet('look', { idempotent: true })];
const agent = defineAgent({ name: 'main', tools: [...tools, subagent(defineAgent({ name: 'helper', tools }))] });

let s;
beforeAll(async () => (s = await startStack([agent])));
afterAll(() => s.close());

/** With a new call id each time, as from a real model. */
const call = (name, tag, more = {}) => [toolCall(name, { tag, ...more })];
const schedules = (type) => (event) => event.activityTaskScheduledEventAttributes?.activityType.name.endsWith(type);
const latestRunId = async (run) => (await s.temporal.workflow.getHandle(run.id).describe()).runId;

/** Resets to the workflow task that made the first event that matches, or the last, as the UI's button does. */
async function reset(run, matches, replies, { runId, last = false } = {}) {
  const { events } = await s.temporal.workflow.getHandle(run.id, runId).fetchHistory();
  const before = events.slice(0, last ? events.findLastIndex(matches) : events.findIndex(matches));
  s.model.play(sequence(...replies));
  await s.temporal.workflowService.resetWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId: run.id, runId },
    workflowTaskFinishEventId: before.findLast((event) => event.workflowTaskCompletedEventAttributes).eventId,
    requestId: randomUUID(),
  });
}

async function finished(...replies) {
  return s.client.get((await s.run(sequence(...replies))).id);
}

test('a call that the model makes again keeps its result, and the run then goes on unattended', async () => {
  const run = await finished(call('charge', 'same'), call('look', 'read'));
  await reset(run, schedules('askModel'), [call('charge', 'same'), call('look', 'read'), call('charge', 'new')]);
  const report = await s.settle(run);
  expect(s.results()).toEqual(['same ok', 'read ok', 'new ok']);
  expect(['same', 'read', 'new'].map((tag) => triesOf(tag).length)).toEqual([1, 2, 1]);
  expect((await replay(run.export())).reports).toEqual([report]);
});

test('a call in other words waits for a person, also after a resume', async () => {
  const run = await finished(call('charge', 'worded'));
  await reset(run, schedules('askModel'), [apiError(401, 'authentication_error', 'No'), call('charge', 'reworded')]);
  await s.settle(run, 'failed');
  await run.resume();
  const { approvals } = await s.settle(run, 'waiting');
  expect([approvals, triesOf('reworded')]).toMatchObject([[{ reason: 'reset' }], []]);
  await run.approve(approvals[0].callId);
  await s.settle(run);
  expect(triesOf('reworded')).toHaveLength(1);
});

test('an approval from before the Reset does not run the call again', async () => {
  const run = await s.start(sequence(call('refund', 'approved', { ms: 60_000 })));
  await run.approve((await run.wait()).approvals[0].callId);
  await until(() => triesOf('approved').length);
  await reset(run, schedules('runTool'), [], { last: true });
  const { approvals } = await s.settle(run, 'waiting');
  expect([approvals[0].reason, triesOf('approved').length]).toEqual(['reset', 1]);
  await run.reject(approvals[0].callId);
  await s.settle(run);
});

test('a call that a later execution made is not repeated either', async () => {
  const run = await s.start(sequence(apiError(401, 'authentication_error', 'No'), call('charge', 'resumed')));
  await run.wait();
  const runId = await latestRunId(run);
  await run.resume();
  await s.settle(run);
  await until(async () => (await s.temporal.workflow.count(`WorkflowId = '${run.id}'`)).count === 2);
  await reset(run, schedules('askModel'), [call('charge', 'resumed')], { runId });
  await s.settle(run);
  expect([s.results(), triesOf('resumed').length]).toEqual([['resumed ok'], 1]);
});

test('a call of an earlier run under the same id is not taken for its own', async () => {
  const run = await finished(call('charge', 'namesake'));
  const options = { workflowId: run.id, taskQueue: s.settings.taskQueue, args: [{ prompt: 'go' }] };
  await s.temporal.workflow.execute('agentRun', options);
  await reset(run, schedules('askModel'), [call('charge', 'namesake')]);
  await s.settle(run);
  expect(triesOf('namesake')).toHaveLength(2);
});

test('a sub-agent that starts over asks before its side effects', async () => {
  const run = await finished([toolCall('helper', { prompt: 'go' })], call('charge', 'inner'), [text('helped')]);
  await reset(run, (event) => event.startChildWorkflowExecutionInitiatedEventAttributes, [call('charge', 'inner')]);
  const { approvals } = await s.settle(run, 'waiting');
  expect([approvals, triesOf('inner').length]).toMatchObject([[{ tool: 'charge', reason: 'reset' }], 1]);
});

test('the steps that a Reset drops still count in the spend', async () => {
  const step = { content: call('look', 'paid for'), usage: DOLLAR };
  const run = await finished(step, step, { content: [text('First.')], usage: DOLLAR });
  await reset(run, schedules('runTool'), [{ content: [text('Second.')], usage: DOLLAR }]);
  expect((await s.settle(run)).usage.usd).toBe(4);
});
