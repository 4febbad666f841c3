import { setTimeout as sleep } from 'node:timers/promises';
import { betaZodTool } from '@anthropic-ai/sdk/helpers/beta/zod';
import { z } from 'zod';
import { content, defineAgent, defineTool } from '../../src/index.js';
import { apiError, sequence, text, thinking, toolCall, toolResults } from '../../src/testing/index.js';
import { API_KEY, startStack, until } from '../support/stack.js';
import { puppet, triesOf } from '../support/tools.js';

const circular = { name: 'loop' };
circular.self = circular;
const hostile = new Proxy(
  {},
  { get: (_, key) => (key === 'then' ? undefined : JSON.parse('{')), has: () => JSON.parse('{') },
);
const PIXEL = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'iVBORw0KGgo=' } };
const values = {
  circular,
  hostile,
  big: { id: 2n ** 70n },
  map: new Map([['a', new Set([1])]]),
  halfEmoji: 'a\ud83d',
  secret: `key=${API_KEY}`,
  blocks: content([{ type: 'text', text: '' }, { type: 'text', text: 'see', cache_control: {} }, PIXEL]),
  bitmap: content([{ ...PIXEL, source: { ...PIXEL.source, media_type: 'image/bmp' } }]),
  noBlocks: content([]),
};
const kinds = z.object({ kind: z.string() });
const tools = [
  puppet('look', { idempotent: true }),
  puppet('charge'),
  puppet('hurry', { idempotent: true, timeout: '200ms', retry: { maximumAttempts: 2, initialInterval: '10ms' } }),
  puppet('rush', { timeout: '200ms' }),
  defineTool({
    name: 'outlast',
    description: 'Ends after the call b, and leaves the call c time to begin too early.',
    inputSchema: z.object({ tag: z.string() }),
    idempotent: true,
    async run({ tag }) {
      await until(() => triesOf('b')[0]?.ended);
      await sleep(400);
      return triesOf('c').length > 0 ? 'c began too early' : `${tag} ok`;
    },
  }),
  defineTool({
    name: 'give',
    description: 'Gives.',
    inputSchema: kinds,
    idempotent: true,
    run: ({ kind }) => values[kind],
  }),
  defineTool({
    name: 'hurl',
    description: 'Throws.',
    inputSchema: kinds,
    run: ({ kind }) => Promise.reject(values[kind]),
  }),
  defineTool({
    name: 'plain',
    description: 'Plain.',
    inputSchema: { type: 'object', properties: { n: { type: 'integer' } } },
    run: ({ n }) => n,
  }),
  betaZodTool({
    name: 'double',
    description: 'Doubles.',
    inputSchema: z.object({ n: z.number() }),
    run: ({ n }) => `${n * 2}`,
  }),
];
const typed = defineAgent({ name: 'typed', output: z.object({ celsius: z.number().max(60) }) });
const agents = [
  defineAgent({ name: 'main', system: 'Be brief.', tools }),
  typed,
  defineAgent({ name: 'unpriced', model: 'llama' }),
];

let s;
// With no cache, every workflow task replays the whole history.
beforeAll(async () => (s = await startStack(agents, { worker: { maxCachedWorkflows: 0 } })));
afterAll(() => s.close());

describe('calls', () => {
  test('each result goes back under its id, in the order of the reply, with thinking untouched', async () => {
    const calls = [toolCall('outlast', { tag: 'a' }), toolCall('look', { tag: 'b' }), toolCall('charge', { tag: 'c' })];
    const report = await s.run(sequence([thinking('hm'), text('Looking.'), ...calls], [thinking(), text('All well.')]));
    const { messages } = s.model.requests[1];
    expect(messages[1].content.map(({ type }) => type)).toEqual([
      'thinking',
      'text',
      'tool_use',
      'tool_use',
      'tool_use',
    ]);
    expect(messages[2].content).toEqual(
      calls.map(({ id, input }) => ({ type: 'tool_result', tool_use_id: id, content: `${input.tag} ok` })),
    );
    expect(report).toMatchObject({
      agent: 'main',
      text: 'All well.',
      steps: [{ text: 'Looking.', messages: ['go'] }, { calls: [] }],
    });
    expect(triesOf('c')[0].overlaps).toEqual([]);
  });

  test('what is retried depends on the error and on whether the tool is idempotent', async () => {
    const calls = ['look', 'charge'].flatMap((tool) =>
      ['plain', 'final', 'retryable'].map((throws) => toolCall(tool, { tag: `${tool} ${throws}`, throws })),
    );
    const { steps } = await s.run(sequence(calls));
    expect(calls.map(({ input }) => triesOf(input.tag).length)).toEqual([3, 1, 3, 1, 1, 3]);
    expect(steps[0].calls.map(({ result, isError }) => [result, isError])).toEqual(
      calls.map(({ input }) => [`Error: ${input.tag} broke`, true]),
    );
  });

  test('a key stays the same across attempts, and differs between calls', async () => {
    const input = { tag: 'twice', throws: 'retryable', succeedsAt: 2 };
    const { steps } = await s.run(sequence([toolCall('charge', input, 'same')], [toolCall('charge', input, 'same')]));
    const keys = triesOf('twice').map(({ idempotencyKey }) => idempotencyKey);
    expect(keys).toEqual([keys[0], keys[0], keys[2], keys[2]]);
    expect(keys[0]).not.toBe(keys[2]);
    expect(steps[0].calls[0]).toMatchObject({ result: 'twice ok', attempts: 2 });
  });

  test('a timeout is retried if that is safe, and otherwise has an unknown outcome whose repeat keeps the key', async () => {
    const slow = { tag: 'slow', ms: 60_000 };
    const { steps } = await s.run(
      sequence([toolCall('hurry', { ...slow, tag: 'safe' }), toolCall('rush', slow)], [toolCall('rush', slow)]),
    );
    expect(steps[0].calls).toMatchObject([
      { result: expect.stringMatching(/timed out/) },
      { interrupted: true, result: expect.stringMatching(/unknown/) },
    ]);
    expect(triesOf('safe').map(({ signal }) => signal.aborted)).toEqual([true, true]);
    expect(new Set(triesOf('slow').map(({ idempotencyKey }) => idempotencyKey)).size).toBe(1);
  });

  test('unknown tools and invalid input become error results', async () => {
    const calls = [
      toolCall('constructor'),
      toolCall('charge', { tag: 7 }),
      toolCall('plain', { n: 'x' }),
      toolCall('double', {}),
      toolCall('plain', { unparsed_arguments_text: '{' }),
    ];
    await s.run(sequence([...calls, toolCall('double', { n: 2 })]));
    expect(s.results()).toEqual([
      ...[/no tool named/, /tag/, /integer/, /Invalid input/, /valid JSON/].map((pattern) =>
        expect.stringMatching(pattern),
      ),
      '4',
    ]);
  });

  test('no value that a tool returns or throws poisons the conversation', async () => {
    const names = Object.keys(values);
    const { steps } = await s.run(
      sequence(
        names.map((kind) => toolCall('give', { kind })),
        [...names, 'nothing'].map((kind) => toolCall('hurl', { kind })),
      ),
    );
    expect(Object.fromEntries(steps[0].calls.map(({ input, result }) => [input.kind, result]))).toEqual({
      circular: expect.stringMatching(/^{"name":"loop","self":"\[Circular/),
      hostile: expect.any(String),
      big: '{"id":"1180591620717411303424"}',
      map: '{"a":[1]}',
      halfEmoji: 'a\ufffd',
      secret: 'key=[redacted]',
      blocks: [{ type: 'text', text: 'see' }, PIXEL],
      bitmap: [{ type: 'text', text: expect.stringMatching(/image\/bmp.*left out/) }],
      noBlocks: '',
    });
    expect(steps.map(({ calls }) => [...new Set(calls.map(({ isError }) => isError))])).toEqual([[false], [true], []]);
  });
});

describe('replies', () => {
  const never = toolCall('charge', { tag: 'never' });
  const stoppedBy = (stop_reason, content = [never]) => ({ content, stop_reason });

  test.each([
    ['a call cut by max_tokens', stoppedBy('max_tokens'), 'OutputTruncated', 3],
    ['an answer cut by max_tokens', stoppedBy('max_tokens', [text('Half')]), 'OutputTruncated', 1],
    ['a refusal', stoppedBy('refusal'), 'Refusal', 1],
    ['a failed schema', stoppedBy('schema_enforcement_failed'), 'InvalidOutput', 3],
    ['a full window with nothing to compact', stoppedBy('model_context_window_exceeded'), 'OutputTruncated', 1],
    ['tool_use without a call', stoppedBy('tool_use', [text('I will.')]), 'InvalidReply', 3],
    ['end_turn with a call', stoppedBy('end_turn'), 'InvalidReply', 3],
    ['two calls with one id', stoppedBy('tool_use', [never, never]), 'InvalidReply', 3],
    ['an unknown stop reason', stoppedBy('novel'), 'InvalidReply', 1],
    ['a bad key', apiError(401, 'authentication_error', 'Bad key'), 'Authentication', 1],
    ['no credit', apiError(400, 'invalid_request_error', 'Your credit balance is too low'), 'Billing', 1],
    [
      'a spend limit',
      apiError(429, 'rate_limit_error', 'Capped', { details: { error_code: 'contract_spend_limit_reached' } }),
      'Billing',
      1,
    ],
    ['an unknown model', apiError(404, 'not_found_error', 'model: typo'), 'BadRequest', 1],
    [
      'a server that says not to retry',
      apiError(500, 'api_error', 'No', { headers: { 'x-should-retry': 'false' } }),
      'Unavailable',
      1,
    ],
  ])('%s runs nothing and fails the run', async (_name, reply, type, requests) => {
    const report = await s.run(() => reply, { status: 'failed' });
    expect([report.error.type, s.model.requestCount, triesOf('never'), report.text, report.steps]).toEqual([
      type,
      requests,
      [],
      undefined,
      [],
    ]);
    expect(report.error.message).toContain(reply.error?.message ?? '');
  });

  test('a cut call is asked for again with more room, and is paid for', async () => {
    const { usage } = await s.run(
      sequence({ ...stoppedBy('max_tokens'), usage: { input_tokens: 0, output_tokens: 100_000 } }),
    );
    expect(s.model.requests.map(({ max_tokens }) => max_tokens)).toEqual([32_000, 64_000]);
    expect(usage.usd).toBeGreaterThan(1);
  });

  test('outages and broken streams are retried, and followers hear why', async () => {
    const busy = apiError(529, 'overloaded_error', 'Overloaded', { headers: { 'retry-after': '1' } });
    const reasons = [];
    // An outage that cost nothing is in no log, so it shows only until the next request ends.
    const cut = () => until(() => reasons.length > 0 && { content: [never], fault: 'cut' });
    const run = await s.start(sequence(busy, cut, { content: [never], fault: 'reset' }));
    for await (const event of run.events()) if (event.type === 'retry') reasons.push(event.reason);
    expect(reasons[0]).toBe('Overloaded');
    expect([(await s.settle(run)).text, s.model.requestCount, triesOf('never')]).toEqual(['done', 4, []]);
  });

  test('broken streams count against the budget', async () => {
    const costly = { content: [text('x')], fault: 'overloaded', usage: { input_tokens: 500_000, output_tokens: 0 } };
    const { error } = await s.run(() => costly, { status: 'failed', budget: { usd: 1.5 } });
    expect([error.type, s.model.requestCount]).toEqual(['BudgetExceeded', 2]);
  });

  test('an empty answer ends the turn, and is not sent back', async () => {
    const run = await s.start(
      sequence([text('Narration.'), toolCall('look', { tag: 'x' })], stoppedBy('end_turn', [thinking()])),
    );
    expect((await s.settle(run)).text).toBe('');
    await run.send('And?');
    expect((await s.settle(run)).text).toBe('done');
  });

  test('a paused turn goes back as it is, and messages wait for its end', async () => {
    const search = { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: { query: 'q' } };
    const citations = [
      {
        type: 'web_search_result_location',
        url: 'https://example.com',
        title: 'Example',
        cited_text: 'x',
        encrypted_index: 'y',
      },
    ];
    const found = [
      { type: 'web_search_tool_result', tool_use_id: 'srvtoolu_1', content: [] },
      { ...text('Found.'), citations },
    ];
    const pause = async () => {
      await s.client.get('paused').send('Also this.');
      return { content: [search], stop_reason: 'pause_turn', container: { id: 'box' } };
    };
    const { steps } = await s.run(sequence(pause, found), { id: 'paused' });
    expect(s.model.requests.map(({ messages }) => messages.at(-1).role)).toEqual(['user', 'assistant', 'user']);
    expect([s.model.requests[1].container, steps[1].sources]).toEqual([
      'box',
      [{ url: 'https://example.com', title: 'Example' }],
    ]);
  });

  test('an image that the API refuses is retired, and the run goes on', async () => {
    const details = { error_code: 'media_processing_failed', paths: ['messages.2.content.0.content.1'] };
    await s.run(
      sequence(
        [thinking(), toolCall('give', { kind: 'blocks' })],
        apiError(400, 'invalid_request_error', 'Corrupt', { details }),
      ),
    );
    expect(toolResults(s.model.requests[2])[0].content).toEqual([
      text('see'),
      text(expect.stringMatching(/removed.*Corrupt/)),
    ]);
  });

  test('thinking that the API refuses is retired for good', async () => {
    const refused = apiError(
      400,
      'invalid_request_error',
      'messages.1.content.0: Invalid `signature` in `thinking` block.',
    );
    await s.run(
      sequence([thinking('old'), toolCall('look', { tag: 'x' })], refused, [
        thinking('new'),
        toolCall('look', { tag: 'x' }),
      ]),
    );
    expect(JSON.stringify(s.model.requests[3].messages).match(/"(old|new)"/g)).toEqual(['"new"']);
    expect((await s.run(() => refused, { status: 'failed' })).error.type).toBe('BadRequest');
  });

  test('a typed answer that does not fit is asked for again, with the reason', async () => {
    const { output } = await s.run(sequence([thinking(), text('{"celsius":340}')], [text('{"celsius":34}')]), {
      agent: typed,
    });
    expect(output).toEqual({ celsius: 34 });
    expect(JSON.stringify(s.model.requests[1].messages.at(-1))).toMatch(/celsius/);
    expect(await s.run(() => [text('Warm.')], { agent: typed, status: 'failed' })).toMatchObject({
      error: { type: 'InvalidOutput' },
    });
  });
});

describe('money', () => {
  test('cache reads and writes have their own prices', async () => {
    const usage = {
      input_tokens: 10_000,
      cache_read_input_tokens: 100_000,
      cache_creation_input_tokens: 20_000,
      output_tokens: 1000,
    };
    const report = await s.run(sequence({ content: [text('Hi.')], usage }));
    expect(report.usage).toEqual({
      inputTokens: 130_000,
      outputTokens: 1000,
      cacheReadTokens: 100_000,
      cacheWriteTokens: 20_000,
      usd: 0.09,
    });
    expect(s.model.requests[0]).toMatchObject({
      cache_control: { type: 'ephemeral' },
      system: [{ cache_control: { type: 'ephemeral' } }],
    });
  });

  test('a model without a price reports no dollars, and refuses a budget in them', async () => {
    expect((await s.run(sequence(), { agent: 'unpriced' })).usage.usd).toBeUndefined();
    const { error } = await s.run(sequence(), { agent: 'unpriced', budget: { usd: 1 }, status: 'failed' });
    expect([error.type, s.model.requestCount]).toEqual(['InvalidAgent', 0]);
  });
});

describe('starting', () => {
  test('an id that exists starts nothing', async () => {
    await s.run(sequence([text('First.')]), { id: 'once' });
    const again = await s.start(sequence(), { id: 'once' });
    expect([again.isNew, (await again.wait()).text, s.model.requestCount]).toEqual([false, 'First.', 0]);
  });

  test('an unknown agent, and input that no client checked, fail with their cause', async () => {
    expect((await s.run(sequence(), { agent: 'nobody', status: 'failed' })).error).toEqual({
      type: 'UnknownAgent',
      message: expect.stringMatching(/nobody.*main/),
    });
    await s.temporal.workflow.start('agentRun', { workflowId: 'raw', taskQueue: 'longhaul', args: [{ prompt: 7 }] });
    expect((await s.client.get('raw').wait()).error.type).toBe('InvalidInput');
  });

  test('bad arguments are refused before anything starts', async () => {
    await expect(s.client.start('main', ' ')).rejects.toThrow(/prompt is empty/);
    await expect(s.client.start('main', 'x'.repeat(9e6))).rejects.toThrow(/limit/);
    await expect(s.client.start('main', 'go', { budget: { usd: -1 } })).rejects.toThrow(/budget/);
    await expect(s.client.get('missing').report()).rejects.toThrow(/no run with the id "missing"/);
  });

  test('a Temporal Schedule starts a run', async () => {
    s.model.play(sequence([text('Good morning.')]));
    const action = {
      type: 'startWorkflow',
      workflowType: 'agentRun',
      taskQueue: 'longhaul',
      args: [{ agent: 'main', prompt: 'Report.' }],
    };
    const schedule = await s.temporal.schedule.create({
      scheduleId: 'daily',
      spec: { intervals: [{ every: '1 day' }] },
      action,
      state: { triggerImmediately: true },
    });
    const started = await until(async () => (await schedule.describe()).info.recentActions[0]);
    expect((await s.client.get(started.action.workflow.workflowId).wait()).text).toBe('Good morning.');
  });
});
