import { z } from 'zod';
import { defineAgent, subagent } from '../../src/index.js';
import { sequence, text, textOf, toolCall } from '../../src/testing/index.js';
import { API_KEY, startStack, until } from '../support/stack.js';
import { puppet } from '../support/tools.js';

let judge;
const checked = [];
const ends = [];
const verify = (answer, ctx) => (checked.push({ answer, ...ctx }), judge(answer, ctx));
const careful = defineAgent({ name: 'careful', verify, maxVerifications: 2, onEnd: (end) => ends.push(end) });
const agents = [
  careful,
  defineAgent({ name: 'typed', verify, output: z.object({ n: z.number() }) }),
  defineAgent({ name: 'hasty', verify, verifyTimeout: '50ms' }),
  defineAgent({ name: 'lead', tools: [subagent(careful)] }),
  defineAgent({ name: 'looper', tools: [puppet('look')], stuck: { warnAt: 2, failAt: 3 } }),
];

let s;
beforeAll(async () => (s = await startStack(agents)));
afterAll(() => s.close());
beforeEach(() => {
  judge = (answer) => answer.text === 'good' || 'Not good.';
  checked.length = ends.length = 0;
});

const answers = (...texts) => sequence(...texts.map((each) => [text(each)]));
const lastMessage = () => s.model.requests.at(-1).messages.at(-1).content;

test('a refusal sends the model back, and only the accepted answer is one', async () => {
  judge = (answer) => (answer.text === 'good' ? undefined : `Not good. ${API_KEY} ${'x'.repeat(100_000)}`);
  const report = await s.run(answers('bad', 'good'), { context: { user: 'ada' } });
  expect(report).toMatchObject({ text: 'good', steps: [false, true].map((accepted) => ({ verdict: { accepted } })) });
  expect(checked[0]).toMatchObject({ answer: { text: 'bad' }, runId: report.id, context: { user: 'ada' } });
  const told = textOf(lastMessage());
  expect([told.includes('Not good.'), told.includes(API_KEY), told.length < 21_000]).toEqual([true, false, true]);
  const steps = [];
  for await (const event of s.client.get(report.id).events()) if (event.type === 'step') steps.push(event.isAnswer);
  expect(steps).toEqual([false, true]);

  s.model.play(answers('worse', 'good'));
  expect((await s.settle(await s.client.get(report.id).fork({ step: 1, dry: true }))).steps).toHaveLength(3);
});

test.each([false, ''])('%j refuses, the run fails with no answer, and a resume counts again', async (value) => {
  judge = (answer) => answer.text === 'good' || value;
  const { id, ...report } = await s.run(answers('bad', 'bad', 'bad', 'good'), { status: 'failed' });
  const end = await until(() => ends.find(({ runId }) => runId === id));
  expect([report.error.type, report.text, end.text, checked.length]).toEqual(['Unverified', undefined, undefined, 2]);
  await s.client.get(id).resume();
  expect((await s.settle(s.client.get(id))).text).toBe('good');
});

test('a typed answer is verified as data', async () => {
  judge = ({ output }) => output.n === 2;
  expect((await s.run(answers('{"n":1}', '{"n":2}'), { agent: 'typed' })).output).toEqual({ n: 2 });
});

test.each([
  ['careful', () => Promise.reject(new Error('no database')), 'no database', 3],
  ['careful', () => null, 'returned null', 1],
  ['hasty', () => new Promise(() => {}), 'timed out', 1],
])('a broken verify of %s fails the run, and a resume checks the same answer', async (agent, broken, words, tries) => {
  judge = broken;
  const { id, error, text: answer } = await s.run(answers('good'), { agent, status: 'failed' });
  expect([error, answer, checked.length]).toEqual([
    { type: 'Unverified', message: expect.stringContaining(words) },
    undefined,
    tries,
  ]);
  judge = () => true;
  await s.client.get(id).resume();
  expect(await s.settle(s.client.get(id))).toMatchObject({ text: 'good', steps: [{}] });
});

test('a parent gets no refused answer', async () => {
  await s.run(sequence([toolCall('careful', { prompt: 'go' })], [text('wrong')], [text('wrong')]), { agent: 'lead' });
  expect(s.results()).toEqual([expect.stringMatching(/^Error(?!.*wrong).*Not good/)]);
});

test('the runs of a batch are verified after a message batch', async () => {
  s.model.play((request) => [text(request.messages.length > 1 ? 'good' : 'bad')]);
  const batch = await s.client.startBatch('careful', ['one', 'two'], { concurrency: 1, deadline: '12h' });
  expect([(await batch.wait()).counts.completed, checked.length]).toEqual([2, 4]);
});

test('a run that repeats itself is told, then fails, and a resume counts again', async () => {
  // A command that a stall makes slow does not count as polling.
  const repeat = () => [toolCall('look', { tag: 'x', throws: 'final', command: 'make' })];
  const { id, error, steps } = await s.run(repeat, { agent: 'looper', status: 'failed' });
  expect([error.type, steps.map(({ warning }) => !!warning)]).toEqual(['Stuck', [false, true, true]]);
  expect(lastMessage()).toMatchObject([{ type: 'tool_result' }, { type: 'text', text: steps[1].warning }]);
  await s.client.get(id).resume();
  expect((await s.settle(s.client.get(id), 'failed')).steps).toHaveLength(6);
});

test('a call that takes its time is polling', async () => {
  const poll = (ms) => [toolCall('look', { tag: 'x', ms })];
  const { steps } = await s.run(sequence(poll(1000), poll(1000), poll(1000)), { agent: 'looper' });
  expect(steps.filter(({ warning }) => warning)).toEqual([]);
});
