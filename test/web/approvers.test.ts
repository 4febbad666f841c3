import { jest } from '@jest/globals';
import * as ai6 from 'ai';
import * as ai7 from 'ai7';
import { sequence, text, toolCall } from '../../src/testing/index.js';
import { approvalLink } from '../../src/web/index.js';
import { until } from '../support/stack.js';
import { answers, asked, decide, heard, openChat, post, refunds, s, serve, shown, stored, summary } from './chat.js';

const WAITING = { longhaul: { status: 'waiting for somebody else' } };
const delegate = () => [toolCall('helper', { prompt: 'help' })];

afterEach(() => jest.restoreAllMocks());

/** A new caller's chat, whose reply has come to wait. */
async function waitingChat(replies, { sdk = ai6, approves = false } = {}) {
  s.model.play(sequence(...replies));
  const caller = { labels: { user: crypto.randomUUID() }, approves };
  const chat = openChat(sdk, caller);
  await chat.sendMessage({ text: 'Go' });
  const run = s.client.get((await until(async () => (await s.client.list({ labels: caller.labels }))[0])).id);
  const act = async (route, body, id = run.id) =>
    (await post(`/runs/${encodeURIComponent(id)}/${route}`, body, caller)).status;
  return { chat, caller, run, act };
}

describe.each([
  ['its own run', []],
  ['a sub-agent', [delegate()]],
])('in %s', (_, before) => {
  test('a caller decides on no tool that is not named, by any route', async () => {
    const calls = [toolCall('refund', { usd: 1 }, 'r'), toolCall('sign', {}, 'x')];
    const { chat, caller, run, act } = await waitingChat([...before, calls], { approves: ['pay', 'helper'] });
    const { awaiting } = await until(async () => {
      const report = await run.report();
      return report.approvals.length + report.awaiting.length === 2 && report;
    });
    const forge = async (part) =>
      (await post('/chat', { id: chat.id, messages: [{ ...chat.lastMessage, parts: [part] }] }, caller)).status;
    const statuses = [
      await act('approve', { callId: 'r' }),
      await act('reject', { callId: 'r' }),
      await act('answer', { callId: 'x', result: 'signed' }),
      await act('answer', { callId: 'x', result: 'signed' }, awaiting[0].subagent),
      await forge({ type: 'tool-pay', state: 'approval-responded', approval: { id: 'r', approved: true } }),
      await forge({ type: 'tool-pay', state: 'approval-responded', approval: { id: 'r', approved: false } }),
      await forge({ type: 'tool-ask_user', toolCallId: 'x', state: 'output-available', output: 'signed' }),
    ];
    expect(statuses).toEqual(statuses.map(() => 403));
    expect(await act('approve', { callId: 'later' })).toBe(404);
    expect(await run.report()).toMatchObject({ approvals: [{ callId: 'r' }], awaiting: [{ callId: 'x' }] });
  });

  test('a caller answers its questions, and decides on the tools that are named', async () => {
    const replies = [...before, [toolCall('ask_user', { question: 'Sure?' }, 'q')], [toolCall('pay', { usd: 1 }, 'p')]];
    const { run, act } = await waitingChat(replies, { approves: ['pay'] });
    expect(await act('answer', { callId: 'q', result: 'Yes' })).toBe(200);
    await until(async () => (await run.report()).approvals.length > 0);
    expect([await act('approve', { callId: 'p' }), await act('reject', { callId: 'p' })]).toEqual([200, 409]);
    await s.settle(run);
    expect(refunds).toEqual([1]);
  });

  test.each([ai6, ai7])('a request for somebody else outlasts the next message (SDK %#)', async (sdk) => {
    const { chat, caller, run } = await waitingChat([...before, [toolCall('pay', { usd: 500 }, 'p')]], { sdk });
    const waits = { type: 'tool-pay', state: 'input-available', callProviderMetadata: WAITING };
    expect(chat.lastMessage.parts.at(-1)).toMatchObject(waits);
    expect((await stored(chat, caller))[1].parts.at(-1)).toMatchObject(waits);
    await chat.sendMessage({ text: 'Any news?' });
    expect((await run.report()).approvals).toMatchObject([{ callId: 'p', messages: ['Any news?'] }]);
    const reloaded = openChat(sdk, { ...caller, id: chat.id, messages: await stored(chat, caller) });
    await reloaded.resumeStream();
    expect(reloaded.messages.map((message) => summary(message).at(-1))).toEqual([
      'Go',
      'tool-pay input-available',
      'Any news?',
    ]);

    await run.approve('p', { input: { usd: 50 } });
    await s.settle(run);
    const messages = await stored(chat, caller);
    expect(messages[1].parts.at(-1)).toMatchObject({ state: 'output-available', input: { usd: 50 } });
    expect(JSON.stringify(messages)).not.toContain('somebody else');
    expect([messages.slice(2).map(summary), refunds]).toEqual([[['Any news?'], ['done']], [50]]);
    expect(heard()).toContain('Any news?');
    await sdk.validateUIMessages({ messages });
  });
});

test("a caller decides its own request beside somebody else's", async () => {
  const calls = [toolCall('refund', { usd: 1 }, 'r'), toolCall('confirm', { usd: 2 })];
  const { chat, caller, run } = await waitingChat([calls], { approves: ['confirm'] });
  await decide(chat, asked(chat)[0], true);
  await answers(chat, 'tool-confirm output-available');
  expect([shown(chat)[0], refunds]).toEqual(['tool-refund input-available', [2]]);
  await run.reject('r');
  await s.settle(run);
  const messages = await ai6.validateUIMessages({ messages: await stored(chat, caller) });
  expect(summary(messages[1])).toEqual(['tool-refund output-denied', 'tool-confirm output-available', 'done']);
});

test('a text as approves is a mistake of the server, and opens nothing', async () => {
  jest.spyOn(console, 'error').mockImplementation(() => {});
  expect((await serve('/runs', undefined, { approves: 'refund' })).status).toBe(500);
});

describe('a link', () => {
  const secret = 's'.repeat(32);
  const open = (link, form) =>
    serve(link, form && { method: 'POST', body: new URLSearchParams(form) }, { linkSecret: secret });
  const read = async (...args) => {
    const response = await open(...args);
    return [response.status, await response.text()];
  };
  const versionIn = (page) => /name="shown" value="([^"]+)"/.exec(page)[1];

  async function makeLink(input = { usd: 5 }, before = []) {
    const { run, caller } = await waitingChat([...before, [toolCall('pay', input, 'p')], [text('Paid.')]]);
    const request = await until(async () => (await s.client.approvals({ labels: caller.labels }))[0]);
    const sign = (options, change) =>
      approvalLink({ ...request, ...change }, { url: 'http://localhost/', secret, name: 'Mia', ...options });
    return { run, sign, link: sign() };
  }

  test('shows its request as text, and cannot be framed', async () => {
    const { link } = await makeLink({ '<b>': '</dd><script>\u202e' });
    const response = await open(link);
    expect(await response.text()).toMatch(/&lt;b&gt;[^]*&lt;\/dd&gt;&lt;script&gt;\\u202e/);
    expect(response.headers.get('content-security-policy')).toMatch(/default-src 'none'.*frame-ancestors 'none'/);
    expect([response.headers.get('referrer-policy'), refunds]).toEqual(['no-referrer', []]);
  });

  test("decides a sub-agent's request once, under its name", async () => {
    const { run, link } = await makeLink({ usd: 5 }, [delegate()]);
    expect(await read(link, { decision: 'approve' })).toEqual([200, expect.stringContaining('approved by Mia')]);
    expect(await read(link, { decision: 'reject' })).toEqual([409, expect.stringContaining('approved by Mia')]);
    await s.settle(run);
    expect(refunds).toEqual([5]);
  });

  test('is shown again, with what was typed, if a message has come', async () => {
    const { run, link } = await makeLink();
    const [, first] = await read(link);
    await run.send('Stop, it is fraud');
    const [status, second] = await read(link, { decision: 'approve', reason: '<mine>', shown: versionIn(first) });
    expect([status, second]).toEqual([409, expect.stringMatching(/has changed[^]*it is fraud[^]*&lt;mine&gt;/)]);
    await open(link, { decision: 'reject', reason: 'No receipt', shown: versionIn(second) });
    await s.settle(run);
    expect([refunds, heard()]).toEqual([[], expect.stringContaining('No receipt')]);
  });

  test('decides nothing if it is expired, altered or for another call, or the run has stopped', async () => {
    const { run, link, sign } = await makeLink();
    const approve = async (to, decision = 'approve') => (await open(to, { decision })).status;
    expect(await approve(sign({ expiresIn: 0 }))).toBe(410);
    expect(await approve(sign({ secret: 't'.repeat(32) }))).toBe(404);
    expect(await approve(`${sign({ name: 'Boss' }).split('.')[0]}.${link.split('.')[1]}`)).toBe(404);
    expect(await approve(sign({}, { input: { usd: 6 } }))).toBe(404);
    expect(await approve(link, 'yes')).toBe(400);
    expect((await serve(link)).status).toBe(404);
    await run.cancel();
    expect([await approve(link), refunds]).toEqual([409, []]);
  });

  test.each([
    [{ secret: 'short' }, /secret must be a random string of 32/],
    [{ url: '/api' }, /url must be a whole address/],
    [{ expiresIn: '7' }, /expiresIn must be a duration/],
  ])('refuses the option %j', (option, message) => {
    const options = { url: 'http://localhost', secret, name: 'Mia', ...option };
    expect(() => approvalLink({ runId: 'a', callId: 'b', tool: 'c', input: {} }, options)).toThrow(message);
  });
});
