import * as ai6 from 'ai';
import * as ai7 from 'ai7';
import fc from 'fast-check';
import { apiError, sequence, text, toolCall } from '../../src/testing/index.js';
import { skim } from '../../src/web/chat/skim.js';
import { until } from '../support/stack.js';
import {
  answers,
  asked,
  decide,
  holdOpen,
  isWriting,
  lingering,
  LONG,
  openChat,
  PNG,
  post,
  refunds,
  s,
  say,
  serve,
  shown,
  slowly,
  stored,
  summary,
  user,
} from './chat.js';

const STOPPED = 'The reply was stopped.';
const outline = async (chat) => (await stored(chat)).map(summary);
const cancel = (chat) => post(`/chat/${chat.id}/cancel`);
/** As from another tab, whose stream nobody reads. */
const interject = async (chat, words) =>
  (await post('/chat', { id: chat.id, messages: [user(words, words)] })).body.cancel();

beforeEach(() => void (lingering.call = undefined));

describe.each([
  [6, ai6],
  [7, ai7],
])('AI SDK %i', (_, sdk) => {
  const reload = async (chat) => openChat(sdk, { id: chat.id, messages: await stored(chat) });

  test('a paid call stays through regenerates and an edit, on the page and after a reload', async () => {
    s.model.play(sequence([toolCall('pay', { usd: 1 })], [text('Paid.')], [text('Two.')], [text('Three.')]));
    const chat = openChat(sdk);
    await chat.sendMessage({ text: 'Pay' });
    await decide(chat, asked(chat)[0], true);
    await answers(chat, 'Paid.');
    for (const answer of ['Two.', 'Three.']) {
      await chat.regenerate();
      expect(shown(chat)).toEqual(['tool-pay output-available', answer]);
    }
    await chat.sendMessage({ text: 'Edited', messageId: chat.messages[0].id });
    const expected = [['Edited'], ['tool-pay output-available', 'done']];
    expect([chat.messages.map(summary), await outline(chat), refunds]).toEqual([expected, expected, [1]]);
    await sdk.validateUIMessages({ messages: await stored(chat) });
  });

  test('a failed reply has its error after a reload, and after later messages', async () => {
    s.model.play(sequence([toolCall('look')], apiError(403, 'permission_error', 'secret')));
    const chat = openChat(sdk);
    await chat.sendMessage({ text: 'Hi' });
    const reloaded = await reload(chat);
    await reloaded.resumeStream();
    const failed = [['Hi'], ['tool-look output-available', chat.error.message]];
    expect([reloaded.messages.map(summary), reloaded.error.message]).toEqual([failed, chat.error.message]);
    await reloaded.sendMessage({ text: 'Again' });
    expect(await outline(chat)).toEqual([...failed, ['Again'], ['done']]);
    await sdk.validateUIMessages({ messages: await stored(chat) });
  });

  test('a message in mid-reply stays below that reply after a reload, and both replies come', async () => {
    const { script, release } = holdOpen(slowly(LONG));
    s.model.play(sequence(script));
    const chat = openChat(sdk);
    const sending = chat.sendMessage({ text: 'Hi' });
    await until(() => isWriting(chat));
    await Promise.all([chat.stop(), sending, interject(chat, 'Also')]);
    const reloaded = await reload(chat);
    expect(reloaded.messages.map(summary)).toEqual([['Hi'], [], ['Also']]);
    await Promise.all([reloaded.resumeStream(), until(() => isWriting(reloaded)).finally(release)]);
    expect(reloaded.messages.map(summary)).toEqual([['Hi'], [LONG], ['Also'], ['done']]);
  });
});

test('a stopped reply keeps its text, above a message that it never heard', async () => {
  s.model.play(sequence({ ...slowly(LONG), fault: 'stall' }));
  const chat = openChat(ai6);
  const sending = chat.sendMessage({ text: 'Hi' });
  await until(() => isWriting(chat) && shown(chat)[0]);
  await interject(chat, 'Also');
  await Promise.all([cancel(chat), sending]);
  const reply = shown(chat);
  expect(reply).toEqual([expect.stringMatching(/^word/), STOPPED]);
  expect(await outline(chat)).toEqual([['Hi'], reply, ['Also'], [STOPPED]]);
  await chat.sendMessage({ text: 'Go on' });
  expect(await outline(chat)).toEqual([['Hi'], reply, ['Also'], [STOPPED], ['Go on'], ['done']]);
});

test('the outcome of a call that was stopped after its approval is unknown, and stays so', async () => {
  s.model.play(sequence([toolCall('look'), toolCall('wire')]));
  const chat = openChat(ai6);
  await chat.sendMessage({ text: 'Wire' });
  await decide(chat, asked(chat)[0], true);
  const { signal, end } = await until(() => lingering.call);
  await interject(chat, 'Wait');
  await Promise.all([cancel(chat), until(() => signal.aborted)]);
  end();
  await answers(chat, STOPPED);
  const unknown = {
    errorText: expect.stringMatching(/^Outcome unknown/),
    resultProviderMetadata: { longhaul: { status: 'unknown' } },
  };
  expect(chat.lastMessage.parts.at(-2)).toMatchObject(unknown);
  await chat.sendMessage({ text: 'Well?' });
  expect((await stored(chat))[1].parts.at(-2)).toMatchObject(unknown);
});

test("so is that of a sub-agent's call", async () => {
  s.model.play(sequence([toolCall('helper', { prompt: 'help' })], [toolCall('wire')]));
  const chat = openChat(ai6);
  await chat.sendMessage({ text: 'Wire' });
  await decide(chat, asked(chat)[0], true);
  const { signal, end } = await until(() => lingering.call);
  await Promise.all([cancel(chat), until(() => signal.aborted)]);
  end();
  await answers(chat, STOPPED);
  for (const { parts } of [chat.lastMessage, (await stored(chat))[1]])
    expect(parts.find(({ type }) => type === 'tool-wire').errorText).toMatch(/^Outcome unknown/);
});

test('a call that was stopped before its approval says so', async () => {
  s.model.play(sequence([toolCall('pay', { usd: 1 })]));
  const chat = openChat(ai6);
  await chat.sendMessage({ text: 'Pay' });
  await cancel(chat);
  expect((await stored(chat))[1].parts.at(-2).errorText).toMatch(/before this call was approved/);
});

test('a request that comes after a message in mid-reply is decided below that message', async () => {
  s.model.play(sequence([toolCall('linger'), toolCall('pay', { usd: 1 })]));
  const chat = openChat(ai6);
  const sending = chat.sendMessage({ text: 'Pay' });
  const { end } = await until(() => lingering.call);
  await Promise.all([chat.stop(), sending, interject(chat, 'Please')]);
  end('ok');
  const reloaded = openChat(ai6, { id: chat.id, messages: await stored(chat) });
  await reloaded.resumeStream();
  await decide(reloaded, asked(reloaded)[0], true);
  await answers(reloaded, 'done');
  expect([shown(reloaded), refunds]).toEqual([['tool-pay output-available', 'done'], [1]]);
  expect(await outline(chat)).toEqual(reloaded.messages.map(summary));
});

test('after an edit that the tool refuses, the request shows the input that it is for', async () => {
  s.model.play(sequence([toolCall('strict', { usd: 9 }, 's')]));
  const labels = { user: 'strict' };
  await say('c', [user('m', 'Pay')], { labels });
  const run = s.client.get((await until(async () => (await s.client.approvals({ labels }))[0])).runId);
  await run.approve('s', { input: { usd: -1 } });
  await until(async () => (await run.report()).approvals[0]?.problem);
  const chat = openChat(ai6, { id: 'c', labels });
  await chat.resumeStream();
  expect(asked(chat)).toMatchObject([{ input: { usd: 9 } }]);
});

test('files come back after a reload, and a page that has the latest gets a 304', async () => {
  s.model.play(sequence());
  const files = [
    { type: 'file', mediaType: 'image/png', url: `data:image/png;base64,${PNG}` },
    { type: 'file', mediaType: 'text/plain', filename: 'a.txt', url: `data:text/plain;base64,${btoa('a')}` },
  ];
  const chat = openChat(ai6);
  await chat.sendMessage({ text: 'See', files });
  await chat.regenerate();
  expect((await stored(chat))[0].parts).toEqual([...files, { type: 'text', text: 'See' }]);
  const headers = { 'if-none-match': (await serve(`/chat/${chat.id}`)).headers.get('etag') };
  expect((await serve(`/chat/${chat.id}`, { headers })).status).toBe(304);
  await chat.sendMessage({ text: 'More' });
  expect((await serve(`/chat/${chat.id}`, { headers })).status).toBe(200);
});

test('maxBodyBytes bounds the new message, and fifty times that the whole', async () => {
  s.model.play(sequence());
  const status = async (...sizes) => {
    const messages = sizes.map((size) => user(crypto.randomUUID(), 'x'.repeat(size)));
    const response = await post('/chat', { id: 'sizes', messages }, { maxBodyBytes: 1000 });
    return (await response.text(), response.status);
  };
  expect([await status(700, 700, 700), await status(5000, 1)]).toEqual([200, 200]);
  expect([await status(1, 1000), await status(50_000, 1)]).toEqual([413, 413]);
});

test('skimming keeps the last message and the other fields, wherever the chunks end', async () => {
  const tricky = fc.string({ unit: fc.constantFrom('"', '\\', '[', ']', '{', '}', ',', 'é', '😀') });
  const message = fc.record({ text: tricky, parts: fc.array(fc.array(tricky, { maxLength: 2 }), { maxLength: 2 }) });
  const body = fc.record({
    id: tricky,
    messages: fc.array(message, { minLength: 1, size: 'medium' }),
    trigger: tricky,
  });
  const property = fc.asyncProperty(body, fc.integer({ min: 1, max: 9 }), async (given, size) => {
    const bytes = Buffer.from(JSON.stringify(given));
    async function* chunks() {
      for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
    }
    const kept = JSON.parse(await skim(chunks(), 1000));
    expect(kept).toEqual({ ...given, messages: given.messages.slice(-Math.max(1, kept.messages.length)) });
  });
  await fc.assert(property, { seed: 1, numRuns: 50 });
});

test('an answer that is nested too deep gets a 400', async () => {
  const { id } = await s.start(sequence([toolCall('ask_user', { question: '?' }, 'q')]), { labels: { user: 'ada' } });
  const deep = '['.repeat(20_000) + ']'.repeat(20_000);
  const send = (url, body) => serve(url, { method: 'POST', headers: { 'content-type': 'application/json' }, body });
  expect((await send(`/runs/${id}/answer`, `{"callId":"q","result":${deep}}`)).status).toBe(400);
  expect((await send('/chat', `{"id":"c","messages":[{"output":${deep}}]}`)).status).toBe(400);
});

test("lists only the caller's chats, latest first, under ids that open them", async () => {
  s.model.play(sequence());
  const caller = { labels: { user: 'lister' } };
  const list = async (query = '', as = caller) => (await serve(`/chat${query}`, undefined, as)).json();
  await s.run(sequence(), caller);
  await say('theirs', [user('m', 'Theirs')], { labels: { user: 'lister', team: 'x' } });
  await say('other agent', [user('m', 'Other')], { ...caller, agent: 'hasty' });
  // No label can hold the second id.
  for (const id of ['a/é', 'b\n', 'c']) await say(id, [user('m', `About ${id[0]}`)], caller);
  await say('a/é', [user('n', 'More')], caller);
  await until(async () => (await s.client.list({ ...caller, status: 'running' })).length === 0);
  await until(async () => (await list()).chats[0].id === 'a/é');
  const { chats } = await list();
  expect(chats.map(({ title }) => title)).toEqual(['About a', 'About c', 'About b']);
  for (const { id, title } of chats)
    expect(summary((await stored({ id: encodeURIComponent(id) }, caller))[0])).toEqual([title]);
  const first = await list('?limit=2');
  expect([...first.chats, ...(await list(`?cursor=${first.cursor}`)).chats]).toEqual(chats);
  for (const labels of [{}, { user: 'bob' }]) expect(await stored(chats[2], { labels })).toEqual([]);
});
