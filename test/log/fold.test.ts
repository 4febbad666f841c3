import fc from 'fast-check';
import { toEntries, joinLogs } from '../../src/history/lineage.js';
import { RunReader } from '../../src/history/reader.js';
import { defineAgent, subagent } from '../../src/index.js';
import { fold } from '../../src/log/fold.js';
import { buildTranscript } from '../../src/log/transcript.js';
import { stepRequest } from '../../src/model/request.js';
import { apiError, text, textOf, thinking, toolCall } from '../../src/testing/index.js';
import { sleep } from '../../src/tools/index.js';
import { startStack } from '../support/stack.js';
import { puppet } from '../support/tools.js';

const tools = [
  puppet('look', { idempotent: true }),
  puppet('charge'),
  puppet('refund', { needsApproval: true, parallel: true }),
  puppet('sign', { external: true, parallel: true }),
  sleep(),
];
const child = defineAgent({ name: 'child', system: 'child', tools });
const agent = defineAgent({ name: 'main', system: 'main', tools: [...tools, subagent(child)], compactAtTokens: 2500 });

let s;
beforeAll(async () => (s = await startStack([agent])));
afterAll(() => s.close());

const call = fc.constantFrom(
  ['look', { tag: 'x', size: 3000 }],
  ['look', { tag: 'x', throws: 'final' }],
  ['charge', { tag: 'x' }],
  ['refund', { tag: 'x' }],
  ['sign', { tag: 'x' }],
  ['sleep', { seconds: 0.01 }],
  ['child', { prompt: 'help' }],
  ['missing', {}],
);
const reply = fc.oneof(
  {
    weight: 4,
    arbitrary: fc
      .array(call, { minLength: 1, maxLength: 3 })
      .map((calls) => [thinking(), ...calls.map(([name, input], n) => toolCall(name, input, `id${n}`))]),
  },
  fc.constantFrom(
    [text('An answer.')],
    { content: [thinking()], stop_reason: 'max_tokens' },
    apiError(401, 'authentication_error', 'No'),
  ),
);
const job = fc.record({
  replies: fc.array(reply, { minLength: 3, maxLength: 6 }),
  moves: fc.array(fc.constantFrom('approve', 'edit', 'reject', 'send', 'cancel'), { minLength: 30, maxLength: 30 }),
});

function scriptOf(replies) {
  const left = [...replies];
  return ({ system, messages }) => {
    if (JSON.stringify(messages.at(-1)).includes('<summary_request>')) return [text('A summary.')];
    if (textOf(system) === 'child')
      return messages.length === 1 ? [toolCall('refund', { tag: 'x' }, 'id0')] : [text('Helped.')];
    return left.shift() ?? [text('The end.')];
  };
}

/** Plays the person's part until the chat has had its last answer. */
async function play({ replies, moves }) {
  const run = await s.start(scriptOf(replies), { chat: true });
  for (let turn = 0; ; turn++) {
    const { status, approvals, awaiting, text: answer } = await run.wait();
    const move = moves[turn] ?? 'approve';
    if (status !== 'waiting') await run.resume();
    else if (approvals.length + awaiting.length === 0 && answer === 'The end.') return run;
    else if (move === 'cancel') await run.cancel();
    else if (awaiting.length > 0) await run.answer(awaiting[0].callId, 'Signed.');
    else if (move === 'edit' && approvals.length > 0) await run.approve(approvals[0].callId, { input: { tag: 'y' } });
    else if (move === 'send' || approvals.length === 0) await run.send('More.');
    else await run[move](approvals[0].callId);
  }
}

const asJson = (value) => JSON.parse(JSON.stringify(value));

test('the workflow and a reader of its history agree, and any prefix of the log is a place to start', async () => {
  const property = fc.asyncProperty(job, async (given) => {
    const reader = new RunReader(s.temporal, (await play(given)).id);
    const log = toEntries(joinLogs(await reader.lineage((await reader.snapshot()).current)));
    expect(s.model.refusals).toEqual([]);
    expect(await s.temporal.workflow.getHandle(reader.id).query('state')).toEqual(asJson(fold(log)));
    for (let cut = 1; cut <= log.length; cut++) {
      const carried = asJson({ type: 'carried', ...buildTranscript(log.slice(0, cut)) });
      expect(stepRequest(buildTranscript([carried, ...log.slice(cut)]))).toEqual(stepRequest(buildTranscript(log)));
    }
  });
  await fc.assert(property, { seed: 7, numRuns: 12, endOnFailure: true });
});
