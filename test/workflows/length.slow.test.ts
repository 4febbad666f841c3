import { content, defineAgent, defineTool } from '../../src/index.js';
import { sequence, text, textOf, thinking, toolCall, toolResults } from '../../src/testing/index.js';
import { readResult } from '../../src/tools/index.js';
import { startStack, until } from '../support/stack.js';
import { puppet, triesOf } from '../support/tools.js';

const picture = defineTool({
  name: 'picture',
  description: 'A picture.',
  inputSchema: { type: 'object' },
  idempotent: true,
  run: ({ bytes }) =>
    content([{ type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'A'.repeat(bytes) } }]),
});
const tools = [puppet('look', { idempotent: true }), puppet('charge'), picture, readResult()];
const agents = [defineAgent({ name: 'main', tools, compactAtTokens: 900_000, budget: { usd: 1e6 } })];
const asksForSummary = (request) => JSON.stringify(request.messages.at(-1)).includes('<summary_request>');
const executionsOf = async (s, id) => (await s.temporal.workflow.count(`WorkflowId = '${id}'`)).count;

describe('with external storage', () => {
  let s;
  beforeAll(async () => (s = await startStack(agents, { model: { keepRequests: 1 } })));
  afterAll(() => s.close());

  test('a result is stored once', async () => {
    const { historyBytes } = await s.run((_, n) =>
      n < 20 ? [toolCall('look', { tag: `${n}`, size: 20_000 })] : [text('done')],
    );
    expect(historyBytes).toBeLessThan(20 * 20_000 * 1.25);
  });

  test('a reply with hundreds of calls continues as new in its midst, and two workers share it', async () => {
    await s.addWorker();
    const calls = Array.from({ length: 1200 }, (_, n) => toolCall('look', { tag: `many ${n}` }));
    const run = await s.start(sequence([thinking(), ...calls]));
    const told = [];
    for await (const event of run.events()) if (event.type === 'result') told.push(event.result);
    const expected = calls.map(({ input }) => `${input.tag} ok`);
    expect((await s.settle(run)).steps[0].calls.map(({ result }) => result)).toEqual(expected);
    expect([s.results(), new Set(told), told.length]).toEqual([expected, new Set(expected), expected.length]);
    expect(calls.filter(({ input }) => triesOf(input.tag).length !== 1)).toEqual([]);
    await until(async () => (await executionsOf(s, run.id)) > 1);

    s.model.play(sequence());
    await s.settle(await run.fork({ step: 1 }));
    expect(s.results()).toEqual(expected);
    await s.deploy();
  });

  test('a huge result is shortened, kept whole, and can be paged through', async () => {
    const run = await s.start(
      sequence(
        [toolCall('charge', { tag: 'huge', size: 6e6 }, 'id')],
        [toolCall('read_result', { call: 'id', offset: 5_999_990 })],
      ),
    );
    await s.settle(run);
    expect(s.results()).toEqual([
      expect.stringMatching(/^<huge[^]*read_result[^]*>$/),
      expect.stringContaining('.........>'),
    ]);
    expect([s.results()[0].length < 101_000, (await run.result('id')).length, triesOf('huge').length]).toEqual([
      true,
      6e6,
      1,
    ]);
  });

  test('a large prompt, input and image pass', async () => {
    await s.run(sequence([toolCall('picture', { bytes: 4e6, padding: 'x'.repeat(2.2e6) })]), {
      prompt: 'p'.repeat(200_000),
    });
    expect(toolResults(s.model.requests[0])[0].content[0].source.data).toHaveLength(4e6);
  });
});

describe('with no external storage and a small window', () => {
  let s;
  beforeAll(async () => (s = await startStack(agents, { storage: false, model: { contextTokens: 20_000 } })));
  afterAll(() => s.close());

  test('what Temporal could not hold is cut with a notice, and its tool runs once', async () => {
    const run = await s.start(
      sequence([
        toolCall('charge', { tag: 'cut', size: 3e6 }),
        toolCall('charge', { tag: 'fits', size: 500_000 }, 'id'),
        toolCall('picture', { bytes: 3e6 }),
      ]),
    );
    await s.settle(run);
    expect(s.results()).toEqual([/not kept/, /is kept/, /left out/].map((pattern) => expect.stringMatching(pattern)));
    expect([triesOf('cut').length, (await run.result('id')).length]).toEqual([1, 500_000]);
  });

  test("a job many times the window keeps the user's words, and forks across its summaries", async () => {
    let steps = 0;
    const script = async (request) => {
      if (asksForSummary(request))
        return request.tool_choice ? [text(`summary at ${steps}`)] : [toolCall('charge', { tag: 'never' })];
      if (steps === 3) await s.client.get('long').send('IN METRES');
      return steps++ < 30 ? [thinking(), toolCall('look', { tag: `step ${steps}`, size: 7000 })] : [text('done')];
    };
    const run = await s.start(script, { prompt: 'THE TASK', id: 'long' });
    expect((await s.settle(run)).steps).toHaveLength(31);
    expect(textOf(s.model.requests.at(-1).messages[0].content)).toMatch(/^THE TASKIN METRES[^]*summary at/);
    expect(triesOf('never')).toEqual([]);

    const { messages } = await run.request(21);
    s.model.play((request) => [text(asksForSummary(request) ? 'summary' : 'done')]);
    await s.settle(await run.fork({ step: 20 }));
    expect(s.model.requests[0].messages).toEqual(messages);
  });

  test('results that overflow the window by themselves are cut down for the summary', async () => {
    const calls = Array.from({ length: 20 }, () => toolCall('look', { tag: 'x', size: 7000 }));
    const run = await s.start((request, n) =>
      n === 0 ? [thinking(), ...calls] : [text(asksForSummary(request) ? 'summary' : 'done')],
    );
    expect(await run.wait()).toMatchObject({ status: 'completed', text: 'done' });
    expect(s.model.refusals.filter((refusal) => !refusal.startsWith('prompt is too long'))).toEqual([]);
  });

  test('a prompt past the window fails at once, in the words of the API', async () => {
    const { error } = await (await s.start(sequence(), { prompt: 'p'.repeat(100_000) })).wait();
    expect([error.message, s.model.refusals.length]).toEqual([expect.stringMatching(/prompt is too long/), 1]);
  });
});
