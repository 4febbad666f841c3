import { defineAgent, subagent } from '../../src/index.js';
import { apiError, text, textOf, toolCall } from '../../src/testing/index.js';
import { startStack, until } from '../support/stack.js';

const aide = defineAgent({ name: 'aide' });
const helper = defineAgent({ name: 'helper', tools: [subagent(aide)] });
const lead = defineAgent({ name: 'lead', tools: [subagent(helper)], onEnd() {} });

/** A prompt such as "helper aide" hands the rest of itself to the agent that it names first. */
function delegate({ messages }) {
  const [name, ...rest] = textOf(messages[0].content).split(' ');
  return messages.length > 1 || name === 'done' ? [text('done')] : [toolCall(name, { prompt: rest.join(' ') })];
}

let s;
beforeAll(async () => (s = await startStack([lead])));
afterAll(() => s.close());

async function listWorkflows(prefix) {
  const found = [];
  for await (const each of s.temporal.workflow.list({ query: `WorkflowId STARTS_WITH '${prefix}'` })) found.push(each);
  return found;
}

/** A deletion finds executions through the server's search, which lags. */
const untilClosed = (prefix, executions) =>
  until(async () => (await listWorkflows(prefix)).filter(({ closeTime }) => closeTime).length >= executions);

const expectLeft = (prefix, ids) =>
  until(async () => (await listWorkflows(prefix)).length <= ids.length).then(async () =>
    expect(new Set((await listWorkflows(prefix)).map(({ workflowId }) => workflowId))).toEqual(new Set(ids)),
  );

test('a run takes its sub-agents, ledger and end hook along, and no run whose id looks like theirs', async () => {
  await s.run(delegate, { id: 'top', prompt: 'helper aide done' });
  const strangers = ['top/1.0-abcdef', 'top/~0123456789abc', 'top/end-01234567'];
  for (const id of strangers) await s.run(delegate, { id, agent: aide, prompt: 'done' });
  await untilClosed('top', 8);
  expect((await s.client.delete({ ids: [strangers[0]] })).deleted).toEqual([strangers[0]]);
  expect((await s.client.delete({ ids: ['top'] })).deleted).toEqual(['top']);
  await expectLeft('top', strangers.slice(1));
});

test('a run whose id looks like a row is in no batch', async () => {
  const stranger = 'table/0123456789ab';
  await s.run(delegate, { id: stranger, agent: aide, prompt: 'done' });
  const row = 'table/1.0-abcdef';
  const items = [{ key: '1.0-abcdef', prompt: 'helper done' }];
  await (await s.client.startBatch(lead, items, { id: 'table', deadline: '12h' })).wait();
  // The batch, its end hook, the row, its sub-agent, the stranger and three message batches.
  await untilClosed('table', 8);
  expect(await s.client.list({ batch: 'table' })).toMatchObject([{ id: row, batch: 'table' }]);
  expect((await s.client.list()).find(({ id }) => id === stranger).batch).toBeUndefined();
  expect((await s.client.delete({ ids: ['table'] })).deleted).toEqual(['table', row]);
  await expectLeft('table', [stranger]);
});

test('a sub-agent that has gone on by itself still goes with its top run, and only with that', async () => {
  const labels = { user: 'ada' };
  const refuse = (request) =>
    request.tools?.[0].name === 'aide' ? apiError(400, 'invalid_request_error', 'No') : delegate(request);
  const { steps } = await s.run(refuse, { id: 'lone', prompt: 'helper aide done', labels, status: 'failed' });
  const below = s.client.get(steps[0].calls[0].subagent);
  await expect(below.resume()).rejects.toThrow(/Go on with that: lone$/);
  s.model.play(delegate);
  await below.resume({ budget: { usd: 5 } });
  await below.wait();
  // The top run, its end hook, two executions of the sub-agent, the one below that, and two ledgers.
  await untilClosed('lone', 7);
  await expect(below.delete()).rejects.toThrow(/longhaul delete lone$/);
  expect((await s.client.delete({ labels })).deleted).toEqual(['lone']);
  await expectLeft('lone', []);
});
