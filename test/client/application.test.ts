import { Readable } from 'node:stream';
import { z } from 'zod';
import { defineAgent, defineTool, subagent } from '../../src/index.js';
import { apiError, replayAgent, sequence, text, textOf, toolCall, toolResults } from '../../src/testing/index.js';
import { startStack, until } from '../support/stack.js';

const seen = [];
const tool = (name, options) =>
  defineTool({ name, description: name, inputSchema: z.object({}), idempotent: true, ...options });
const whoami = tool('whoami', { run: (_input, { context }) => (seen.push(context), 'noted') });
const picky = tool('picky', { context: z.object({ tenant: z.literal('other') }), run: () => 'ran' });
const plain = defineAgent({ name: 'plain', tools: [whoami], compactAtTokens: 3000 });
const strict = defineAgent({ name: 'strict', context: z.object({ extra: z.string() }), tools: [whoami] });
const main = defineAgent({
  name: 'main',
  context: z.object({ tenant: z.string(), limit: z.number().default(100) }),
  system: ({ limit }) => `Up to ${limit}.`,
  tools: [whoami, picky, subagent(plain), subagent(strict)],
});
const priced = z.object({
  limit: z.number().transform((usd) => usd * 100),
  since: z.coerce.date(),
  session: z.string().default(() => crypto.randomUUID()),
});
const pricing = tool('pricing', { context: priced, run: (_input, { context }) => (seen.push(context), 'noted') });
const helper = defineAgent({ name: 'helper', tools: [pricing] });
const sharing = defineAgent({ name: 'sharing', context: priced, tools: [pricing, subagent(helper)] });
const context = { tenant: 'acme-7', extra: 'x' };

let s;
beforeAll(async () => (s = await startStack([main, sharing])));
afterAll(() => s.close());
beforeEach(() => (seen.length = 0));

describe('the context', () => {
  test('reaches tools, sub-agents, resumed runs and forks, and never the model', async () => {
    const script = (request) => {
      if (toolResults(request).length > 0) return [text('Done.')];
      if (textOf(request.messages[0].content) === 'help') return [toolCall('whoami')];
      return [
        toolCall('whoami'),
        toolCall('picky'),
        ...['plain', 'strict'].map((name) => toolCall(name, { prompt: 'help' })),
      ];
    };
    const run = await s.start(() => apiError(401, 'authentication_error', 'No'), { context, labels: { user: 'c' } });
    await s.settle(run, 'failed');
    s.model.play(script);
    await run.resume();
    expect((await s.settle(run)).steps[0].calls[1].result).toMatch(/lacks the context/);
    expect(await s.settle(await run.fork({ step: 0 }))).toMatchObject({ context, labels: { user: 'c' } });
    const parsed = { tenant: 'acme-7', limit: 100 };
    expect(seen.map((each) => JSON.stringify(each)).sort()).toEqual(
      [parsed, parsed, parsed, parsed, { extra: 'x' }, { extra: 'x' }].map((each) => JSON.stringify(each)).sort(),
    );
    expect(JSON.stringify(s.model.requests)).not.toContain('acme-7');
    expect(textOf(s.model.requests[0].system)).toBe('Up to 100.');
  });

  test("is transformed once for a tool that has an agent's schema, and keeps its defaults", async () => {
    const script = (request) => {
      if (toolResults(request).length > 0) return [text('Done.')];
      const isHelper = textOf(request.messages[0].content) === 'help';
      return [toolCall('pricing'), ...(isHelper ? [] : [toolCall('helper', { prompt: 'help' })])];
    };
    await s.run(script, { agent: 'sharing', context: { limit: 5, since: '2026-05-01' } });
    const expected = { limit: 500, since: new Date('2026-05-01'), session: seen[0].session };
    expect(seen).toEqual([expected, expected]);
  });

  test('and the labels of a batch go to each of its runs', async () => {
    s.model.play((request) => (toolResults(request).length > 0 ? [text('Done.')] : [toolCall('whoami')]));
    await (await s.client.startBatch(main, ['a', 'b'], { context, labels: { job: 'night' } })).wait();
    expect(seen.map(({ tenant }) => tenant)).toEqual(['acme-7', 'acme-7']);
    await until(async () => (await s.client.list({ labels: { job: 'night' } })).length >= 3);
    const listed = await s.client.list({ labels: { job: 'night' } });
    expect(listed.map(({ kind }) => kind).sort()).toEqual(['batch', 'run', 'run']);
    expect(await s.client.list({ labels: { job: 'night' }, kind: 'batch' })).toMatchObject([{ kind: 'batch' }]);
    await expect(s.client.list({ batch: '\0' })).rejects.toMatchObject({ code: 'InvalidInput' });
  });

  test("is that of the recording when today's agent is taken through an export", async () => {
    const run = await s.start(sequence([toolCall('whoami')]), { context });
    await s.settle(run);
    await replayAgent(main, Readable.from(run.export()), { live: ['whoami'], dataConverter: {} });
    expect(seen.map(({ tenant }) => tenant)).toEqual(['acme-7', 'acme-7']);
  });

  test('that does not fit a sub-agent fails the run, and the model is not told why', async () => {
    const script = sequence([toolCall('strict', { prompt: 'help' })]);
    const { error } = await s.run(script, { context: { tenant: 'acme-7' }, status: 'failed' });
    expect([error.type, s.model.requests.length]).toEqual(['InvalidInput', 1]);
  });

  test('that does not fit is refused by the client, or else by the worker before any request', async () => {
    await expect(s.client.start(main, 'go', { context: { tenant: 7 } })).rejects.toThrow(/context\.tenant/);
    await expect(s.client.start('main', 'go', { context: 'x'.repeat(300_000) })).rejects.toThrow(/over 250000/);
    const { error } = await s.run(sequence(), { agent: 'main', status: 'failed' });
    expect([error.type, s.model.requests]).toEqual(['InvalidInput', []]);
  });
});

describe('labels', () => {
  const ids = async (options) => (await s.client.list(options)).map(({ id }) => id);
  const untilListed = (labels, status, count) => until(async () => (await ids({ labels, status })).length >= count);

  test('match exactly, also on a run that failed before it began or was continued', async () => {
    const start = (id, user, more) => s.start(sequence(), { id, context, labels: { user, team: 'a' }, ...more });
    const runs = [await start('l1', 'ada'), await start('l2', 'Ada'), await start('l3', 'ada', { context: {} })];
    await Promise.all(runs.map((run) => run.wait()));
    await runs[0].send('More.');
    await runs[0].wait();
    await untilListed({ team: 'a' }, 'completed', 2);
    await untilListed({ team: 'a' }, 'failed', 1);
    expect((await ids({ labels: { user: 'ada', team: 'a' } })).sort()).toEqual(['l1', 'l3']);
    const { raw } = await s.temporal.workflow.getHandle('l2').describe();
    expect(
      Buffer.from(raw.workflowExecutionInfo.searchAttributes.indexedFields.LonghaulLabels.data).toString(),
    ).toMatch(/^\["h\w{1,4}","h\w{1,4}"\]$/);
  });

  test('page with a cursor, open runs and ended ones each once', async () => {
    const labels = { page: 'yes' };
    for (const chat of [false, true, false, true, false])
      await (await s.start(sequence(), { context, labels, chat })).wait();
    const [ended] = await until(
      async () => (await ids({ labels, status: 'completed' })).length === 3 && ids({ labels, status: 'completed' }),
    );
    await s.client.get(ended).send('More.');
    await s.client.get(ended).wait();
    await untilListed(labels, 'waiting', 2);
    await untilListed(labels, 'completed', 3);
    const paged = [];
    for (
      let page = await s.client.list({ labels, limit: 1 });
      page.length > 0;
      page = await s.client.list({ labels, limit: 2, cursor: page.at(-1).cursor })
    ) {
      paged.push(...page.map(({ id }) => id));
    }
    expect([paged.length, paged]).toEqual([5, await ids({ labels })]);
  });

  test("keep a start from getting another's run under the same id", async () => {
    s.model.play(() => [text('done')]);
    const start = (user) => s.client.start('plain', 'go', { id: 'shared', labels: { user } });
    await (await start('first')).wait();
    expect((await start('first')).isNew).toBe(false);
    await expect(start('second')).rejects.toMatchObject({ code: 'AlreadyExists' });
  });

  test.each([[{ user: 7 }], [{ 'a b': 'x' }], [{ user: '' }], [['x']]])('%j are refused', async (labels) => {
    await expect(s.client.start('plain', 'go', { labels })).rejects.toMatchObject({ code: 'InvalidInput' });
    await expect(s.client.list({ labels })).rejects.toMatchObject({ code: 'InvalidInput' });
  });
});

describe('files in prompts', () => {
  const data = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
  const image = { type: 'image', source: { type: 'base64', media_type: 'image/png', data } };
  const countImages = ({ messages }) =>
    messages.flatMap(({ content }) => content).filter(({ type }) => type === 'image').length;

  test('outlast a summary and reach a fork, and a message is added once under its id', async () => {
    const script = (request) => ({
      content: [text('Seen.')],
      usage: { input_tokens: request.messages.length > 2 ? 5000 : 10 },
    });
    const run = await s.start(script, { agent: 'plain', prompt: ['What is this?', image] });
    await s.settle(run);
    await Promise.all([1, 2].map(() => s.client.get(run.id).send([image, 'And this?'], { id: 'm1' })));
    await s.settle(run);
    await run.send('And now?');
    const { steps } = await s.settle(run);
    expect(steps.map(({ messages }) => messages)).toEqual([
      ['What is this?\n[image]'],
      ['[image]\nAnd this?'],
      ['And now?'],
    ]);
    expect([
      JSON.stringify(s.model.requests.at(-1)).includes('<summary>'),
      countImages(s.model.requests.at(-1)),
    ]).toEqual([true, 2]);
    await s.settle(await run.fork({ step: 0 }));
    expect(countImages(s.model.requests.at(-1))).toBe(1);
  });

  test("go with a batch's items", async () => {
    s.model.play(() => [text('Seen.')]);
    await (await s.client.startBatch('plain', [['One', image], 'Two'])).wait();
    expect(s.model.requests.map(countImages).sort((a, b) => a - b)).toEqual([0, 1]);
  });

  test('that the API refuses fail a task, and do not end a chat', async () => {
    const script = (request) =>
      countImages(request) > 0 ? apiError(400, 'invalid_request_error', 'Could not process image') : [text('Hm.')];
    const options = { agent: 'plain', prompt: ['What is this?', image] };
    expect((await s.run(script, { ...options, status: 'failed' })).error.type).toBe('BadRequest');
    await s.run(script, { ...options, chat: true, status: 'waiting' });
    expect(textOf(s.model.requests.at(-1).messages[0].content)).toContain('This image was removed');
  });
});
