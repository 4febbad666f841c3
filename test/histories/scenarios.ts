import { z } from 'zod';
import { defineAgent, defineTool, subagent, UnknownOutcomeError } from '../../src/index.js';
import { apiError, sequence, text, thinking, toolCall } from '../../src/testing/index.js';
import { sleep } from '../../src/tools/index.js';
import { DOLLAR, puppet, triesOf } from '../support/tools.js';
import { until } from '../support/until.js';

const look = puppet('look', { idempotent: true });
const refund = puppet('refund', { needsApproval: true });
const lost = { ...puppet('send'), run: () => Promise.reject(new UnknownOutcomeError('the line dropped')) };
const sign = defineTool({ name: 'sign', description: 'Signs.', inputSchema: z.object({}), external: true });
const signer = defineAgent({ name: 'signer', tools: [sign] });
const helper = defineAgent({ name: 'helper', tools: [refund] });

export const agents = [
  defineAgent({ name: 'plain' }),
  defineAgent({ name: 'look', tools: [look], compactAtTokens: 2000 }),
  defineAgent({ name: 'refund', tools: [refund] }),
  defineAgent({ name: 'send', tools: [lost] }),
  defineAgent({ name: 'sleep', tools: [sleep()] }),
  defineAgent({ name: 'lead', tools: [subagent(helper)] }),
  defineAgent({ name: 'app', context: z.object({ tenant: z.string() }), tools: [subagent(signer), refund, sleep()] }),
  defineAgent({
    name: 'careful',
    tools: [look],
    stuck: { warnAt: 2, failAt: 3 },
    verify: (answer) => answer.text === 'Mended.' || 'It is still broken.',
  }),
  defineAgent({ name: 'hasty', tools: [refund], approvalTimeout: '100ms' }),
  defineAgent({ name: 'typed', output: z.object({ degrees: z.number() }) }),
];

const call = (name, input, id = 'call_1') => toolCall(name, input, id);
const context = { tenant: 'acme' };
const note = { type: 'document', source: { type: 'text', media_type: 'text/plain', data: 'A note.' } };
/** A stored run is sent these very words again. */
const WARNING =
  'You seem to be stuck: you have made the same calls 2 times in a row, with the same results. If you keep repeating them, the run will be stopped. Try another approach, or answer with what is in your way. If you are waiting for something, sleep between tries.';
const by = { by: 'operator' };
const badKey = apiError(401, 'authentication_error', 'API key is invalid.');
const calls = (...expected) => ({ steps: [{ calls: expected }, {}] });

/** A run of `agent` on these replies. `steer` is what a person does to it, and may return another run to save. */
const scenario = (agent, replies, expected, { steer = async (_run, _s) => {}, ...options } = {}) => ({
  expected: [{ status: 'completed', ...expected }],
  async play(s, id) {
    const started = await s.start(sequence(...replies), { agent, id, ...options });
    const run = (await steer(started, s)) ?? started;
    await run.wait();
    return run.id;
  },
});

const onceIdle = (action) => ({ steer: async (run) => action(run, await run.wait()) });
const whileItRuns = (tag, action) => ({ steer: (run) => until(() => triesOf(tag).length).then(() => action(run)) });

/** By the name of its file: how to record a history, and what its reports must say. */
export const scenarios = {
  'plain-turn': scenario('plain', [[thinking('Easy.'), text('Hello.')]], { text: 'Hello.' }),
  'parallel-calls': scenario(
    'look',
    [[call('look', { tag: 'slow', ms: 200 }), call('look', { tag: 'quick' }, 'call_2')]],
    calls({ result: 'slow ok' }, { result: 'quick ok' }),
  ),
  'error-results': scenario(
    'look',
    [[call('look', { tag: 'x', throws: 'plain' }), call('look', {}, 'call_2'), call('missing', {}, 'call_3')]],
    calls({ result: 'Error: x broke', attempts: 3 }, { isError: true }, { isError: true }),
  ),
  'interrupted-call': scenario('send', [[call('send', { tag: 'x' })]], calls({ interrupted: true })),
  approval: scenario(
    'refund',
    [[call('refund', { tag: 'x' })]],
    calls({ result: 'x ok', decisions: [{ approved: true }] }),
    onceIdle((run) => run.approve('call_1', by)),
  ),
  rejection: scenario(
    'refund',
    [[call('refund', { tag: 'x' })]],
    calls({ isError: true, decisions: [{ approved: false, reason: 'Too much.' }] }),
    onceIdle((run) => run.reject('call_1', 'Too much.', by)),
  ),
  chat: scenario(
    'plain',
    [[text('One.')], [text('Two.')]],
    { status: 'waiting', steps: [{ text: 'One.' }, { messages: ['More.'], text: 'Two.' }] },
    { chat: true, ...onceIdle((run) => run.send('More.')) },
  ),
  steering: scenario(
    'look',
    [[call('look', { tag: 'steered', ms: 2000 })]],
    { steps: [{}, { messages: ['Be brief.'] }] },
    whileItRuns('steered', (run) => run.send('Be brief.')),
  ),
  cancel: scenario(
    'look',
    [[call('look', { tag: 'cancelled', ms: 60_000 })]],
    { status: 'cancelled', steps: [{ calls: [{ name: 'look' }] }] },
    whileItRuns('cancelled', (run) => run.cancel().then(() => run)),
  ),
  sleep: scenario('sleep', [[call('sleep', { seconds: 1 })]], calls({ name: 'sleep', isError: false })),
  'sub-agent': scenario(
    'lead',
    [[call('helper', { prompt: 'Refund it.' })], [call('refund', { tag: 'x' }, 'call_2')], [text('Refunded.')]],
    calls({ result: 'Refunded.' }),
    onceIdle((run) => run.approve('call_2', by)),
  ),
  compaction: scenario(
    'look',
    [{ content: [call('look', { tag: 'x' })], usage: { input_tokens: 3000 } }, [text('A summary.')], [text('Seen.')]],
    { steps: [{}, { text: 'Seen.' }] },
  ),
  'continue-as-new': scenario(
    'refund',
    [[call('refund', { tag: 'x' })]],
    calls({ result: 'x ok' }),
    // Signals that the run ignores make its history long, in a way that compresses to nothing.
    {
      async steer(run, s) {
        await run.wait();
        for (let n = 0; n < 42; n++) await s.temporal.workflow.getHandle(run.id).signal('padding', '.'.repeat(1e5));
        await run.approve('call_1', by);
      },
    },
  ),
  resume: scenario(
    'look',
    [[thinking(), call('look', { tag: 'x' })], badKey],
    calls({ result: 'x ok' }),
    onceIdle((run) => run.resume().then(() => run)),
  ),
  fork: scenario(
    'look',
    [[thinking(), call('look', { tag: 'x' })], badKey],
    calls({ result: 'edited' }),
    onceIdle((run) => run.fork({ id: 'forked', step: 1, results: { call_1: 'edited' } })),
  ),
  budget: scenario(
    'look',
    [{ content: [call('look', { tag: 'x' })], usage: DOLLAR }],
    { status: 'failed', error: { type: 'BudgetExceeded' } },
    { budget: { usd: 0.5 } },
  ),
  'typed-answer': scenario('typed', [[text('{"degrees":"warm"}')], [text('{"degrees":34}')]], {
    output: { degrees: 34 },
    steps: [{}, {}],
  }),
  'format-2-retry': scenario(
    'look',
    [{ content: [text('Half')], fault: 'cut' }, [call('look', { tag: 'x', throws: 'retryable', succeedsAt: 2 })]],
    calls({ result: 'x ok', attempts: 2 }),
  ),
  'format-2-approval': scenario(
    'lead',
    [[call('helper', { prompt: 'Refund it.' })], [call('refund', { tag: 'x' }, 'call_2')], [text('Refunded.')]],
    calls({ result: 'Refunded.' }),
    onceIdle((run) => run.approve('call_2', by)),
  ),
  'format-2-withheld-call': scenario(
    'refund',
    [[call('refund', { tag: 'x' })]],
    calls({ isError: true }),
    onceIdle((run) => run.cancel().then(() => run.send('Do not.'))),
  ),
  'format-2-external-call': scenario(
    'app',
    [[call('signer', { prompt: 'Sign it.' })], [call('sign', {}, 'call_2')], [text('Signed.')]],
    { ...calls({ result: 'Signed.' }), context, labels: { user: 'u1' } },
    { context, labels: { user: 'u1' }, ...onceIdle((run) => run.answer('call_2', { signed: true }, by)) },
  ),
  'format-2-edited-approval': scenario(
    'app',
    [[call('refund', { tag: 'x' })]],
    calls({ result: 'y ok', approvedInput: { tag: 'y' } }),
    { context, ...onceIdle((run) => run.approve('call_1', { input: { tag: 'y' }, ...by })) },
  ),
  'format-2-expired-approval': scenario(
    'hasty',
    [[call('refund', { tag: 'x' })]],
    calls({ decisions: [{ expired: true }] }),
    {
      steer: (run) => until(async () => (await run.report()).status === 'completed').then(() => run),
    },
  ),
  'format-2-woken-by-a-file': scenario(
    'app',
    [[call('sleep', { seconds: 3600 })]],
    { steps: [{ calls: [{ isError: false }] }, { messages: ['[document]\nRead this.'] }] },
    {
      context,
      async steer(run) {
        await until(async () => (await run.holdups()).some(({ type }) => type === 'sleep'));
        await run.send([note, 'Read this.'], { id: 'm1' });
      },
    },
  ),
  'format-2-verified-then-stuck': scenario(
    'careful',
    [[text('Done.')], [text('Mended.')], ...Array(3).fill([call('look', { tag: 'again' })])],
    {
      status: 'failed',
      error: { type: 'Stuck' },
      text: 'Mended.',
      steps: [{ verdict: { accepted: false } }, { verdict: { accepted: true } }, {}, { warning: WARNING }, {}],
    },
    { chat: true, ...onceIdle((run) => run.send('Look again.')) },
  ),
  'format-2-reopened-batch': {
    expected: [{ status: 'completed' }],
    async play(s, id) {
      s.model.play((_request, index) => (index === 0 ? { content: [], stop_reason: 'refusal' } : [text('Done.')]));
      const batch = await s.client.startBatch('plain', ['one'], { id });
      await batch.wait();
      const run = s.client.get((await batch.reports().next()).value.id);
      await run.resume();
      await run.wait();
      await batch.wait();
      return id;
    },
  },
  'format-2-message-batch': scenario(
    'look',
    [[call('look', { tag: 'x' })]],
    { steps: [{ batched: true }, { batched: true }] },
    {
      deadline: '12h',
      steer: (run, s) =>
        run
          .wait()
          .then(() => until(() => s.model.batches.every(({ isDeleted }) => isDeleted)))
          .then(() => run),
    },
  ),
  batch: {
    expected: [{ status: 'completed' }, { status: 'completed' }],
    async play(s, id) {
      s.model.play(sequence());
      await (await s.client.startBatch('plain', ['one', 'two'], { id, concurrency: 1 })).wait();
      return id;
    },
  },
};
