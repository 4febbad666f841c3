// Most tests hold a payload on its way to the server, and act in the gap.
import { setTimeout as sleep } from 'node:timers/promises';
import { jest } from '@jest/globals';
import { ApplicationFailure } from '@temporalio/common';
import { defineAgent } from '../../src/index.js';
import { apiError, text, textOf, toolCall } from '../../src/testing/index.js';
import { startStack, until } from '../support/stack.js';
import { puppet, triesOf } from '../support/tools.js';

const agent = defineAgent({ name: 'main', tools: [puppet('refund', { needsApproval: true }), puppet('note')] });
const RESULT = /^{"text":"done","usage"/;
const FAILURE = /^{"type":"BadRequest"/;
const CANCELLED = /"status":"ending"/;
const LAUNCH = /"grant":{"seq"/;

let held;
const codec = {
  async encode(payloads) {
    if (payloads.some(({ data }) => held?.pattern.test(Buffer.from(data ?? []).toString()))) await held.onMatch();
    return payloads;
  },
  decode: async (payloads) => payloads,
};

/** Resolves once such a payload is held, which it then is for a second. */
const hold = (pattern) => new Promise((reached) => (held = { pattern, onMatch: () => (reached(), sleep(1000)) }));

/** Holds every such payload until `open()`. */
function gate(pattern) {
  let open;
  const isOpen = new Promise((resolve) => (open = resolve));
  const reached = new Promise((resolve) => (held = { pattern, open, onMatch: () => (resolve(), isOpen) }));
  return { reached, open };
}

let s;
beforeAll(async () => (s = await startStack([agent], { worker: { dataConverter: { payloadCodecs: [codec] } } })));
afterEach(() => {
  held?.open?.();
  held = undefined;
});
afterAll(() => s.close());

const promptOf = (request) => textOf(request.messages[0].content);
const refundOnce = ({ messages }) => [messages.length > 1 ? text('done') : toolCall('refund', { tag: 'r' }, 'call')];
const reaches = (run, status) => until(async () => (await run.report().catch(() => ({}))).status === status);

async function start(script, keys = ['a'], options = {}) {
  s.model.play(script);
  const items = keys.map((key) => ({ key, prompt: key }));
  const batch = await s.client.startBatch(agent, items, options);
  return { batch, run: s.client.get(`${batch.id}/a`) };
}

test.each([
  ['completed', [text('done')], RESULT],
  ['failed', apiError(400, 'invalid_request_error', 'No'), FAILURE],
])('a batch counts a run as %s only once that has closed', async (status, reply, ending) => {
  void hold(ending);
  const { batch, run } = await start(() => reply);
  expect([(await batch.wait()).counts[status], (await run.report()).status]).toEqual([1, status]);
});

describe('while a batch is being cancelled,', () => {
  async function beginCancel(batch) {
    await batch.wait();
    const isHeld = hold(CANCELLED);
    await s.temporal.workflow.getHandle(batch.id).cancel();
    await isHeld;
  }

  test('a resume is not lost', async () => {
    const { batch } = await start(refundOnce);
    await beginCancel(batch);
    await batch.resume();
    expect((await batch.wait()).status).toBe('waiting');
  });

  test('a run that asks for a slot is not left waiting', async () => {
    const script = (request) => (promptOf(request) === 'a' ? [text('done')] : refundOnce(request));
    const { batch, run } = await start(script, ['a', 'b']);
    await beginCancel(batch);
    await run.send('More.');
    // If it asks only after the batch has closed, it opens that again.
    expect((await run.wait()).status).toMatch(/cancelled|completed/);
  });
});

test('a run that was terminated while it asked for a slot gets one after its resume', async () => {
  let release;
  const isReleased = new Promise((resolve) => (release = resolve));
  const script = (request) => (promptOf(request) === 'b' ? isReleased.then(() => [text('done')]) : refundOnce(request));
  const { batch, run } = await start(script, ['a', 'b'], { concurrency: 1 });
  await until(() => s.model.requests.some((request) => promptOf(request) === 'b'));
  await run.approve('call');
  await until(async () => (await batch.progress()).counts.running === 2);
  await s.temporal.workflow.getHandle(run.id).terminate();
  const isFound = hold(/^\[{"run".*"status":"cancelled"/);
  release();
  await isFound;
  await run.resume();
  await expect(reaches(run, 'completed')).resolves.toBe(true);
});

test('a wait right after a decision does not say that the batch still waits', async () => {
  const { batch, run } = await start(refundOnce);
  await batch.wait();
  void hold(/"wants":"slot"/);
  await run.approve('call');
  expect((await batch.wait()).status).toBe('completed');
});

const handleOf = ({ id }) => s.temporal.workflow.getHandle(id);
const eventsOf = async (workflow) => (await handleOf(workflow).fetchHistory()).events;
const hasEvent = (workflow, check) => until(async () => (await eventsOf(workflow)).some(check));
const isSignal = (name) => (event) => event.workflowExecutionSignaledEventAttributes?.signalName === name;
const failOrRefund = (request) =>
  promptOf(request) === 'a' ? refundOnce(request) : apiError(400, 'invalid_request_error', 'No');

async function pendingLaunch(batch) {
  const { pendingActivities } = (await handleOf(batch).describe()).raw;
  const { activityId } = pendingActivities.find(({ activityType }) => activityType.name.endsWith('launchRuns'));
  return { workflowId: batch.id, activityId };
}

test('a cancel is not lost when the batch continues as new', async () => {
  const { batch } = await start(failOrRefund, ['a', 'b']);
  await batch.wait();
  const launch = gate(LAUNCH);
  await handleOf(batch).signal('resume', {});
  await launch.reached;
  const { runId } = await handleOf(batch).describe();
  await handleOf(batch).cancel();
  launch.open();
  const status = async () => (await s.temporal.workflow.getHandle(batch.id, runId).describe()).status.name;
  await until(async () => (await status()) !== 'RUNNING');
  expect(await status()).toBe('CANCELLED');
});

test('a batch that stops at a fault still serves the runs that ask', async () => {
  const { batch, run } = await start(failOrRefund, ['a', 'b']);
  await batch.wait();
  const launch = gate(LAUNCH);
  await handleOf(batch).signal('resume', {});
  await launch.reached;
  await run.approve('call');
  await s.temporal.activity.fail(await pendingLaunch(batch), ApplicationFailure.nonRetryable('Broken'));
  launch.open();
  await reaches(run, 'completed');
  expect((await batch.wait()).error).toMatchObject({ type: 'Internal' });
});

test('a resume is not lost when a run has just opened the batch again', async () => {
  const { batch, run } = await start(() => apiError(400, 'invalid_request_error', 'No'), ['a', 'b']);
  await batch.wait();
  let release;
  const isReleased = new Promise((resolve) => (release = resolve));
  s.model.play(() => isReleased.then(() => [text('done')]));
  const spy = jest.spyOn(s.temporal.workflow, 'start').mockImplementationOnce(async (...args) => {
    spy.mockRestore();
    await run.resume();
    await hasEvent(run, isSignal('notice'));
    return s.temporal.workflow.start(...args);
  });
  await batch.resume();
  release();
  expect((await batch.wait()).counts).toMatchObject({ completed: 2 });
});

test('signals that come before a run listens count in their order', async () => {
  const calls = [toolCall('refund', { tag: 'r' }, 'call'), toolCall('note', { tag: 'behind' })];
  const run = await s.start(({ messages }) => (messages.length > 1 ? [text('done')] : calls), { agent });
  await run.wait();
  await run.cancel();
  const opening = gate(/"type":"carried"/);
  const resuming = run.resume();
  await opening.reached;
  await handleOf(run).signal('decision', { callId: 'call', approved: false });
  await handleOf(run).signal('message', 'Later.');
  opening.open();
  await resuming;
  await reaches(run, 'completed');
  // Only a message before the rejection withholds the calls behind it.
  expect(triesOf('behind')).toHaveLength(1);
});

test('a row whose launch a cancel has cut off is not left open, and a resume runs it once', async () => {
  const launch = gate(LAUNCH);
  const keys = Array.from({ length: 20 }, (_, index) => `row${index}`);
  const { batch } = await start(() => [text('done')], keys, { concurrency: keys.length });
  await launch.reached;
  await handleOf(batch).cancel();
  await hasEvent(batch, (event) => event.activityTaskCancelRequestedEventAttributes);
  launch.open();
  expect((await batch.wait()).counts).toMatchObject({ running: 0, waiting: 0 });
  await batch.resume();
  expect((await batch.wait()).counts.completed).toBe(20);
});
