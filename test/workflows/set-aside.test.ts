import { defineAgent } from '../../src/index.js';
import { apiError, sequence, text, thinking, toolCall } from '../../src/testing/index.js';
import { startStack } from '../support/stack.js';
import { puppet, triesOf } from '../support/tools.js';

const REFUSED = { content: [], stop_reason: 'refusal' };
const TOO_LONG = apiError(400, 'invalid_request_error', 'prompt is too long: 1200000 tokens > 1000000 maximum');
const bytes = '%PDF-1.4\n1 0 obj<</Type/Catalog>>endobj\ntrailer<</Root 1 0 R>>\n%%EOF\n';
const PDF = { type: 'document', source: { type: 'base64', media_type: 'application/pdf', data: btoa(bytes) } };

let s;
beforeAll(async () => (s = await startStack([defineAgent({ name: 'main', tools: [puppet('charge')] })])));
afterAll(() => s.close());

const heard = () => JSON.stringify(s.model.requests.at(-1).messages);
/** Fails every request that holds the word, and gives the others these replies. */
function failing(word, failure, ...replies) {
  return (request) => (JSON.stringify(request.messages).includes(word) ? failure : (replies.shift() ?? [text('done')]));
}

async function say(run, message, status) {
  await run.send(message);
  return s.settle(run, status);
}

describe.each([
  ['a refusal', 'FORBIDDEN', 'FORBIDDEN', REFUSED],
  ['a filter', 'FORBIDDEN', 'FORBIDDEN', apiError(400, 'invalid_request_error', 'Blocked by content filtering policy')],
  ['a PDF that is too long', [PDF, 'Sum up.'], 'application/pdf', TOO_LONG],
  ['a text that is too long', `${'x '.repeat(9000)}END`, 'END', TOO_LONG],
  ['a request that is too large', [PDF], 'application/pdf', apiError(413, 'request_too_large', 'Too large')],
])('after %s', (_, message, word, failure) => {
  test('as the first message, the next one is answered, and everybody is told', async () => {
    const run = await s.start(failing(word, failure), { prompt: message });
    expect((await s.settle(run, 'failed')).error.message).toMatch(/new message/);
    const { notices } = await say(run, 'Are you there?');
    expect([notices, heard(), s.model.requestCount]).toEqual([
      [expect.stringMatching(/message was set aside/)],
      expect.stringMatching(/set aside.*Are you there/),
      2,
    ]);
  });

  test('twice in a conversation, what was said before is kept', async () => {
    const run = await s.start(failing(word, failure, [thinking(), text('Hello.')]), { prompt: 'I am Ada.' });
    await s.settle(run);
    await say(run, message, 'failed');
    await say(run, message, 'failed');
    await say(run, 'Who am I?');
    expect(heard()).toMatch(/I am Ada.*set aside.*set aside.*Who am I/);
  });
});

test('a first PDF that the API refuses goes, and its words stay', async () => {
  const refusal = apiError(400, 'invalid_request_error', 'A maximum of 100 PDF pages may be provided.');
  const run = await s.start(failing('application/pdf', refusal), { prompt: [PDF, 'Sum up.'] });
  await s.settle(run, 'failed');
  await say(run, 'Never mind.');
  expect(heard()).toMatch(/document was removed.*Sum up.*Never mind/);
});

test('a PDF that alone is too long costs the conversation no summary', async () => {
  const run = await s.start(failing('application/pdf', TOO_LONG));
  await s.settle(run);
  await say(run, [PDF], 'failed');
  expect(s.model.requestCount).toBe(2);
});

test('a first message past the window does not make the next one too large', async () => {
  const run = await s.start(sequence(), { prompt: 'x '.repeat(2_000_000) });
  expect((await run.wait()).error.message).toMatch(/too long/);
  s.model.play(sequence());
  await say(run, 'Shorter, then.');
});

test('a refused result goes, and its call does not run again', async () => {
  const run = await s.start(failing('page ok', REFUSED, [thinking(), toolCall('charge', { tag: 'page' })]));
  await s.settle(run, 'failed');
  const { steps } = await say(run, 'Skip that.');
  expect([s.results(), steps[0].calls[0].result, triesOf('page').length]).toEqual([
    [expect.stringMatching(/set aside/)],
    'page ok',
    1,
  ]);
});

test('if that is not enough, the whole turn goes, and the model knows which tools it had used', async () => {
  const run = await s.start(sequence([thinking(), text('Hello.')], [toolCall('charge', { tag: 'BAD' })], REFUSED));
  await s.settle(run);
  await say(run, 'BAD', 'failed');
  s.model.play(failing('BAD', REFUSED));
  await say(run, 'Sorry.');
  expect(heard()).toMatch(/Hello.*turn was set aside.*charge.*Sorry/);
});

test('a resume sends the message again, and a failure of another kind sets nothing aside', async () => {
  const badSetting = apiError(400, 'invalid_request_error', 'max_tokens: too many');
  const run = await s.start(sequence(REFUSED, [text('Fine.')], badSetting), { prompt: 'First' });
  await s.settle(run, 'failed');
  await run.resume();
  await s.settle(run);
  await say(run, [PDF], 'failed');
  const { notices } = await say(run, 'Again.');
  expect([notices, heard()]).toEqual([undefined, expect.stringMatching(/First.*application\/pdf.*Again/)]);
});
