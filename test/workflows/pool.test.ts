import Anthropic from '@anthropic-ai/sdk';
import { defineAgent, subagent } from '../../src/index.js';
import { apiError, startScriptedModel, text, textOf, toolCall, toolResults } from '../../src/testing/index.js';
import { startStack, until } from '../support/stack.js';
import { puppet, triesOf } from '../support/tools.js';

const CASES = 28;
const promptOf = (request) => textOf(request.messages[0].content);
const rows = (count) => Array.from({ length: count }, (_, n) => `row ${n}`);
const by = { deadline: '12h' };
/** A dollar live, and half of that in a message batch. */
const costly = (...content) => ({ content, usage: { input_tokens: 0, output_tokens: 100_000 } });

/** The cases mostly wait for timers, so they run side by side, each with a model of its own. */
const labs = [];
let s;
beforeAll(async () => {
  for (let n = 0; n < CASES; n++) {
    const model = await startScriptedModel(() => [text('done')]);
    const network = { fetch };
    const client = new Anthropic({
      baseURL: model.url,
      apiKey: 'scripted',
      fetch: (...args) => network.fetch(...args),
    });
    const clerk = defineAgent({ name: `clerk${n}`, client, tools: [puppet('pay')] });
    const boss = defineAgent({ name: `boss${n}`, system: 'boss', client, tools: [subagent(clerk)] });
    const signer = defineAgent({ name: `signer${n}`, client, tools: [puppet('sign', { needsApproval: true })] });
    const lead = defineAgent({ name: `lead${n}`, client, tools: [subagent(clerk), subagent(signer)] });
    const chief = defineAgent({ name: `chief${n}`, client, tools: [subagent(lead)] });
    labs.push({ model, network, client, clerk, boss, signer, lead, chief });
  }
  s = await startStack(labs.flatMap(({ boss, chief }) => [boss, chief]));
});
afterAll(() => Promise.all([s.close(), ...labs.map(({ model }) => model.close())]));

let taken = 0;
const withLab = (body) => async () => {
  const lab = labs[taken++];
  await body(lab);
  expect(lab.model.refusals).toEqual([]);
};
const payOnce = (tag, ms) => (request) =>
  costly(toolResults(request).length > 0 ? text('done') : toolCall('pay', { tag, ms }));
/** A reply of that length, unless the request's limit cuts it off. */
const wanting =
  (tokens) =>
  ({ max_tokens: limit }) => ({
    content: [text('done')],
    usage: { input_tokens: 0, output_tokens: Math.min(tokens, limit) },
    ...(tokens > limit && { stop_reason: 'max_tokens' }),
  });
const isOut = (run) => until(async () => (await run.holdups()).find(({ type, id }) => type === 'messageBatch' && id));
const sizes = ({ batches }) => batches.map(({ requests }) => requests.length);
const countSent = (model) => sizes(model).reduce((a, b) => a + b, 0);

/** Starts a batch whose runs share one message batch. If a stall of the machine parts them, it starts another. */
async function startSharing(model, agent, keys) {
  const items = keys.map((key) => ({ key, prompt: key }));
  for (; ; model.batches.length = 0) {
    const batch = await s.client.startBatch(agent, items, by);
    await until(() => countSent(model) === keys.length);
    if (model.batches.length === 1) return batch;
    await batch.cancel();
    await until(() => model.batches.every(({ isDeleted }) => isDeleted));
  }
}

test.concurrent(
  'runs wait for a message batch without a slot, their tools take turns, and the bill is half',
  withLab(async ({ model, clerk }) => {
    Object.assign(model, { script: payOnce('pooled', 50), batchMs: Infinity });
    const batch = await s.client.startBatch(clerk, rows(5), { ...by, concurrency: 1 });
    await until(async () => (await batch.progress()).batched === 5);
    model.batchMs = 0;
    await until(() => countSent(model) === 5);
    for (const each of model.batches) await each.end();
    expect(await batch.wait()).toMatchObject({ status: 'completed', usd: 5, savedUsd: 5 });
    expect(triesOf('pooled').map(({ overlaps }) => overlaps)).toEqual([[], [], [], [], []]);
    expect(await until(() => model.batches.every(({ isDeleted }) => isDeleted))).toBe(true);
    const { deleted } = await s.client.delete({ ids: [batch.id] });
    const left = await s.temporal.workflow.count(`WorkflowId STARTS_WITH '${batch.id}/ledger'`);
    expect([deleted.length, left.count]).toEqual([6, 0]);
  }),
);

test.concurrent(
  "a sub-agent that waits for a message batch frees its top run's slot",
  withLab(async ({ model, boss, clerk }) => {
    model.batchMs = Infinity;
    model.script = (request) =>
      request.system && toolResults(request).length === 0
        ? costly(toolCall(clerk.name, { prompt: 'pay' }))
        : payOnce('nested')(request);
    const batch = await s.client.startBatch(boss, rows(2), { ...by, concurrency: 1 });
    for (let round = 1; round <= 4; round++) {
      await until(() => countSent(model) === 2 * round);
      for (const each of model.batches) await each.end();
    }
    expect(await batch.wait()).toMatchObject({ counts: { completed: 2 }, usd: 4, savedUsd: 4 });
  }),
);

test.concurrent(
  "after a lost reply the message batch is found, and another's of the same size is left alone",
  withLab(async ({ model, client, clerk }) => {
    const params = { model: 'claude-sonnet-5-6', max_tokens: 10, messages: [{ role: 'user', content: 'theirs' }] };
    await client.messages.batches.create({ requests: [{ custom_id: 'theirs', params }] });
    model.onCreateBatch = () => 'lose the reply';
    const report = await (await s.client.start(clerk, 'ours', by)).wait();
    expect([report.steps[0].batched, model.requests.map(promptOf)]).toEqual([true, ['theirs', 'ours']]);
    expect(model.batches[0]).toMatchObject({ isCancelled: false, isDeleted: false });
  }),
);

test.concurrent(
  'a creation that never arrived is made again',
  withLab(async ({ model, clerk }) => {
    const faults = ['lose the request', apiError(429, 'rate_limit_error', 'Later')];
    model.onCreateBatch = () => faults.shift();
    const report = await (await s.client.start(clerk, 'go', by)).wait();
    expect([report.steps[0].batched, sizes(model), model.requestCount]).toEqual([true, [1], 1]);
  }),
);

test.concurrent(
  'a back end that refuses message batches runs live, with a notice',
  withLab(async ({ model, clerk }) => {
    let creations = 0;
    Object.assign(model, {
      script: payOnce('refused'),
      onCreateBatch: () => (creations++, apiError(404, 'not_found_error', 'No')),
    });
    const report = await (await s.client.start(clerk, 'go', by)).wait();
    expect([report.usage.usd, creations, report.notices]).toEqual([2, 1, [expect.stringMatching(/runs live/)]]);
  }),
);

test.concurrent(
  'an overloaded or expired request is made again, and then live',
  withLab(async ({ model, clerk }) => {
    model.batchMs = Infinity;
    model.script = (_, __, { batched }) => (batched ? apiError(529, 'overloaded_error', 'Busy') : [text('live')]);
    const run = await s.client.start(clerk, 'go', by);
    await (await until(() => model.batches[0])).end();
    await (await until(() => model.batches[1])).end(0);
    expect([(await run.wait()).text, model.batches.length]).toEqual(['live', 2]);
  }),
);

test.concurrent(
  'a request that the API refuses in a message batch fails its run',
  withLab(async ({ model, clerk }) => {
    model.script = () => apiError(400, 'invalid_request_error', 'No such thing');
    const { error } = await (await s.client.start(clerk, 'go', by)).wait();
    expect([error, model.requestCount]).toEqual([{ type: 'BadRequest', message: 'No such thing' }, 1]);
  }),
);

test.concurrent(
  'a cancel of its last run cancels the message batch, and a resume asks again',
  withLab(async ({ model, clerk }) => {
    model.batchMs = Infinity;
    const run = await s.client.start(clerk, 'go', by);
    await isOut(run);
    expect(await run.cancel()).toBe('cancelled');
    await until(() => model.batches[0].isDeleted);
    model.batchMs = 0;
    await run.resume();
    expect([(await run.wait()).steps[0].batched, model.batches[0].isCancelled, model.requestCount]).toEqual([
      true,
      true,
      1,
    ]);
  }),
);

test.concurrent(
  'the reply to a cancelled run is in the bill, and a resume takes it without paying again',
  withLab(async ({ model, clerk }) => {
    Object.assign(model, { script: () => costly(text('done')), batchMs: Infinity });
    const batch = await startSharing(model, clerk, ['stays', 'goes']);
    const run = s.client.get(`${batch.id}/goes`);
    await isOut(run);
    await run.cancel();
    await model.batches[0].end();
    await batch.wait();
    await until(async () => (await batch.progress()).usd === 1);
    await until(async () => (await run.report()).usage.usd === 0.5);
    await until(async () => (await s.client.list({ batch: batch.id, status: 'cancelled' }))[0]?.usd === 0.5);
    await batch.resume();
    await batch.wait();
    await until(async () => (await batch.progress()).usd === 1 && model.batches[0].isDeleted);
    expect([(await run.report()).usage, model.requestCount]).toMatchObject([{ usd: 0.5, savedUsd: 0.5 }, 2]);
  }),
);

test.concurrent(
  'a message after a cancel is heard before the calls of the reply that was out',
  withLab(async ({ model, clerk }) => {
    Object.assign(model, { script: payOnce('unwanted'), batchMs: Infinity });
    const batch = await startSharing(model, clerk, ['a', 'b']);
    const run = s.client.get(`${batch.id}/a`);
    await isOut(run);
    await run.cancel();
    await run.send('Do not pay.');
    model.batchMs = 0;
    await model.batches[0].end();
    const { steps } = await run.wait();
    await batch.wait();
    expect([steps[0].calls[0].isError, steps[1].messages, triesOf('unwanted').length]).toEqual([
      true,
      ['Do not pay.'],
      1,
    ]);
    expect(model.requestCount).toBe(4);
  }),
);

test.concurrent(
  'a message and a fork while a request is out leave it as it is',
  withLab(async ({ model, clerk }) => {
    model.batchMs = Infinity;
    const run = await s.client.start(clerk, 'first', by);
    await isOut(run);
    await run.send('second');
    expect((await (await run.fork({})).wait()).steps).toMatchObject([{ messages: ['first'] }]);
    model.batchMs = 0;
    await model.batches[0].end();
    expect((await run.wait()).steps).toMatchObject([{ messages: ['first'], batched: true }, { messages: ['second'] }]);
    expect(await run.request(1)).toEqual(model.batches[0].requests[0].params);
  }),
);

test.concurrent(
  'the budget holds what is out',
  withLab(async ({ model, clerk }) => {
    model.script = wanting(30_000);
    const batch = await s.client.startBatch(clerk, rows(15), { ...by, concurrency: 1, budget: { usd: 0.5 } });
    const { error, usd } = await batch.wait();
    // The last of the money goes to one live request, which costs $0.30.
    expect([error.type, model.requestCount - countSent(model) <= 1, usd <= 0.8]).toEqual([
      'BudgetExceeded',
      true,
      true,
    ]);
  }),
);

test.concurrent(
  'with under a minute left a run goes live, and a missed deadline is no failure',
  withLab(async ({ model, clerk }) => {
    model.script = payOnce('late', 600);
    const report = await (await s.client.start(clerk, 'go', { deadline: 500 })).wait();
    expect([report.status, report.missedDeadline, model.batches]).toEqual(['completed', true, []]);
  }),
);

const firstLine = async (response) => `${(await response.text()).split('\n')[0]}\n`;
const downloads = {
  async *'breaks off'(response) {
    yield Buffer.from(await firstLine(response));
    throw new Error('The line dropped.');
  },
  async *'ends early'(response) {
    yield Buffer.from(await firstLine(response));
  },
  async *stalls(response) {
    yield Buffer.from(await firstLine(response));
    await new Promise(() => {});
  },
};

for (const [fault, download] of Object.entries(downloads)) {
  test.concurrent(
    `a download that ${fault} is made again, and no reply is paid for or counted twice`,
    withLab(async ({ model, network, clerk }) => {
      model.script = () => costly(text('done'));
      network.fetch = async (url, init) => {
        if (!String(url).endsWith('/results')) return fetch(url, init);
        network.fetch = fetch;
        return new Response(download(await fetch(url, init)));
      };
      const { usd } = await (await s.client.startBatch(clerk, rows(2), by)).wait();
      expect([usd, model.requestCount, model.batches.every(({ isDeleted }) => isDeleted)]).toEqual([1, 2, true]);
    }),
  );
}

test.concurrent(
  'a run that is cancelled while its request is being submitted takes the reply after a resume',
  withLab(async ({ model, network, clerk }) => {
    model.script = () => costly(text('done'));
    const run = s.client.get('submitting/goes');
    network.fetch = async (url, init) => {
      if (init.method === 'POST' && init.body.includes('goes')) {
        network.fetch = fetch;
        await run.cancel();
      }
      return fetch(url, init);
    };
    const items = ['stays', 'goes'].map((key) => ({ key, prompt: key }));
    const batch = await s.client.startBatch(clerk, items, { ...by, id: 'submitting' });
    await batch.wait();
    await batch.resume();
    expect([(await batch.wait()).counts.completed, model.requestCount]).toEqual([2, 2]);
    await until(async () => (await batch.progress()).usd === 1);
  }),
);

const delegate = ({ name }) => toolCall(name, { prompt: name });

test.concurrent(
  'a nested sub-agent goes on while the one beside it waits for a person',
  withLab(async ({ model, chief, lead, clerk, signer }) => {
    const replies = {
      go: [delegate(lead)],
      [lead.name]: [delegate(clerk), delegate(signer)],
      [signer.name]: [toolCall('sign', { tag: 'beside' })],
    };
    model.script = (request) =>
      (request.messages.length === 1 && replies[promptOf(request)]) || [
        promptOf(request) === clerk.name && request.messages.length === 1
          ? toolCall('pay', { tag: 'busy' })
          : text('paid'),
      ];
    const batch = await s.client.startBatch(chief, [{ key: 'a', prompt: 'go' }], by);
    expect([(await batch.wait()).status, triesOf('busy').length]).toEqual(['waiting', 1]);
    const run = s.client.get(`${batch.id}/a`);
    await run.approve((await run.report()).approvals[0].callId);
    expect(await until(async () => (await batch.progress()).counts.completed)).toBe(1);
    expect([triesOf('busy').length, triesOf('beside').length]).toEqual([1, 1]);
  }),
);

test.concurrent(
  'an earlier deadline also cuts short the message batches that are out',
  withLab(async ({ model, clerk }) => {
    model.batchMs = Infinity;
    const batch = await s.client.startBatch(clerk, rows(1), by);
    await until(() => model.batches[0]);
    await batch.resume({ deadline: '3s' });
    await until(() => model.batches[0].isCancelled);
    expect([(await batch.wait()).counts.completed, model.requestCount]).toEqual([1, 1]);
  }),
);

test.concurrent(
  'a poll that is refused shows in what the run waits for, and the reply comes once the key works again',
  withLab(async ({ model, network, clerk }) => {
    const refusal = { type: 'error', error: { type: 'authentication_error', message: 'The key was revoked.' } };
    network.fetch = (url, init) =>
      /batches\/./.test(String(url)) ? Response.json(refusal, { status: 401 }) : fetch(url, init);
    const run = await s.client.start(clerk, 'go', by);
    const { problem } = await until(async () => (await run.holdups()).find((holdup) => holdup.problem));
    expect(problem).toMatch(/revoked/);
    network.fetch = fetch;
    expect([(await run.wait()).status, sizes(model)]).toEqual(['completed', [1]]);
  }),
);

test.concurrent(
  'a run waits for a cancel that is slow, past its deadline, and takes the reply that was made meanwhile',
  withLab(async ({ model, network, clerk }) => {
    let cancels = 0;
    Object.assign(model, { script: () => costly(text('done')), batchMs: Infinity });
    network.fetch = (url, init) =>
      String(url).endsWith('/cancel') ? (cancels++, Response.json({})) : fetch(url, init);
    const batch = await s.client.startBatch(clerk, rows(1), by);
    await until(() => model.batches[0]);
    await batch.resume({ deadline: '1s' });
    await until(() => cancels > 2);
    await model.batches[0].end();
    expect([(await batch.wait()).usd, model.requestCount]).toEqual([0.5, 1]);
  }),
);

test.concurrent(
  'a message batch whose creation gave no answer is cancelled when its time is up, if it is the only new one',
  withLab(async ({ model, clerk }) => {
    Object.assign(model, { batchMs: Infinity, onCreateBatch: () => 'lose the reply' });
    const batch = await s.client.startBatch(clerk, rows(1), by);
    await until(() => model.batches[0]);
    await batch.resume({ deadline: '1s' });
    expect([(await batch.wait()).counts.completed, model.requestCount, model.batches[0].isCancelled]).toEqual([
      1,
      1,
      true,
    ]);
  }),
);

test.concurrent(
  'a spend cap that refuses a message batch stops the job',
  withLab(async ({ model, clerk }) => {
    const details = { error_code: 'enforced_spend_limit_reached' };
    model.onCreateBatch = () => apiError(429, 'rate_limit_error', 'The limit is reached.', { details });
    const { error } = await (await s.client.startBatch(clerk, rows(2), by)).wait();
    expect([error.type, model.requestCount]).toEqual(['Billing', 0]);
  }),
);

test.concurrent(
  'a reply that a lower limit has cut off is asked for again, with more room',
  withLab(async ({ model, clerk }) => {
    const limits = [];
    model.script = (request) => (
      limits.push(request.max_tokens),
      wanting(promptOf(request) === 'row 5' ? 5000 : 10)(request)
    );
    const batch = await s.client.startBatch(clerk, rows(12), { ...by, budget: { usd: 0.25 } });
    const { counts, usd } = await batch.wait();
    expect([counts.completed, usd < 0.25, Math.min(...limits) < 5000, countSent(model)]).toEqual([
      12,
      true,
      true,
      limits.length,
    ]);
  }),
);

for (const [who, agent, rounds] of [
  ['run', 'clerk', 1],
  ['sub-agent', 'boss', 2],
]) {
  test.concurrent(
    `a message is heard before the calls that a ${who}'s message batch brings after it`,
    withLab(async (lab) => {
      const { model, clerk } = lab;
      model.batchMs = Infinity;
      model.script = (request) =>
        request.system && toolResults(request).length === 0 ? [delegate(clerk)] : payOnce(`unheard ${who}`)(request);
      const run = await s.client.start(lab[agent], 'go', by);
      if (rounds > 1) await (await until(() => model.batches[0])).end();
      const out = await until(() => model.batches[rounds - 1]);
      await run.send('Pay nobody.');
      const told = s.client.get((await run.report()).steps[0]?.calls[0].subagent ?? run.id);
      await until(async () => (await s.temporal.workflow.getHandle(told.id).query('state')).inbox.length === 2);
      model.batchMs = 0;
      await out.end();
      expect([(await run.wait()).status, triesOf(`unheard ${who}`)]).toEqual(['completed', []]);
    }),
  );
}

test.concurrent(
  'a batch that is terminated while its message batch is out pays for no reply twice',
  withLab(async ({ model, clerk }) => {
    Object.assign(model, { script: () => costly(text('done')), batchMs: Infinity });
    const batch = await startSharing(model, clerk, ['a', 'b']);
    await s.temporal.workflow.getHandle(batch.id).terminate();
    await model.batches[0].end();
    await until(async () => (await batch.progress()).counts.completed === 2);
    expect([(await batch.wait()).usd, model.requestCount]).toEqual([1, 2]);
  }),
);
