/** A stack with agents for a chat, and the AI SDK's own client on its handler. */
import { ServerResponse } from 'node:http';
import { z } from 'zod';
import { defineAgent, defineTool, subagent, ToolError } from '../../src/index.js';
import { text } from '../../src/testing/index.js';
import { askUser } from '../../src/tools/index.js';
import { createHandler } from '../../src/web/index.js';
import { startStack, until } from '../support/stack.js';

export const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';

export const refunds = [];
/** The latest call of `linger`, which runs until it is ended. */
export const lingering = { call: undefined };
const tool = (name, options) => defineTool({ name, description: name, inputSchema: z.looseObject({}), ...options });
const refund = { needsApproval: true, run: ({ usd }) => (refunds.push(usd), 'refunded') };
const tools = [
  tool('look', { idempotent: true, run: () => 'seen' }),
  tool('fail', { idempotent: true, run: () => Promise.reject(new ToolError('No such order.')) }),
  tool('refund', { ...refund, parallel: true }),
  tool('pay', { ...refund, parallel: false }),
  tool('linger', { run: (_, { signal }) => new Promise((end) => (lingering.call = { signal, end })) }),
  tool('sign', { external: true, parallel: true, run: () => {} }),
  tool('wire', {
    needsApproval: true,
    run: (_, { signal }) => new Promise((end) => (lingering.call = { signal, end })),
  }),
  tool('strict', { ...refund, inputSchema: z.object({ usd: z.number().refine((usd) => usd > 0) }) }),
  tool('confirm', { ...refund, parallel: true }),
  askUser(),
];
const helper = defineAgent({ name: 'helper', tools });
const agents = [
  defineAgent({ name: 'main', tools: [...tools, subagent(helper)] }),
  defineAgent({ name: 'hasty', tools, approvalTimeout: '1s' }),
];

export let s;
beforeAll(async () => (s = await startStack(agents)));
afterAll(() => s.close());
beforeEach(() => void (refunds.length = 0));

/** Each request gets a new handler, as if the web server had restarted. */
export function serve(url, init, { labels = { user: 'ada' }, agent = 'main', approves = true, ...options } = {}) {
  const handler = createHandler({ client: s.client, agent, ...options, authorize: () => ({ labels, approves }) });
  return handler(new Request(new URL(url, 'http://localhost'), init));
}
export const post = (url, body, options) =>
  serve(url, { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) }, options);
export const user = (id, words) => ({ id, role: 'user', parts: [{ type: 'text', text: words }] });
export const say = async (id, messages, options) => (await post('/chat', { id, messages }, options)).text();

export function openChat(sdk, { id = crypto.randomUUID(), messages = [], ...options } = {}) {
  const state = {
    messages,
    status: 'ready',
    pushMessage: (message) => state.messages.push(structuredClone(message)),
    popMessage: () => state.messages.pop(),
    replaceMessage: (index, message) => (state.messages[index] = structuredClone(message)),
    snapshot: structuredClone,
  };
  return new (class extends sdk.AbstractChat {})({
    id,
    state,
    transport: new sdk.DefaultChatTransport({ api: '/chat', fetch: (url, init) => serve(url, init, options) }),
    sendAutomaticallyWhen: (chat) =>
      sdk.lastAssistantMessageIsCompleteWithApprovalResponses(chat) ||
      sdk.lastAssistantMessageIsCompleteWithToolCalls(chat),
  });
}

export const summary = ({ parts }) =>
  parts.flatMap((part) =>
    part.type === 'step-start' ? [] : (part.text ?? part.url ?? part.data?.text ?? `${part.type} ${part.state}`),
  );
export const shown = (chat) => summary(chat.lastMessage);
export const answers = (chat, words) => until(() => chat.status === 'ready' && shown(chat).at(-1) === words);
export const asked = (chat) => chat.lastMessage.parts.filter(({ state }) => state === 'approval-requested');
export const decide = (chat, part, approved, reason) =>
  chat.addToolApprovalResponse({ id: part.approval.id, approved, reason });
export const stored = async ({ id }, options) =>
  (await (await serve(`/chat/${id}`, undefined, options)).json()).messages;
export const heard = () => JSON.stringify(s.model.requests.at(-1).messages);
export const slowly = (words) => ({ content: [text(words)], delayMs: 20 });
export const isWriting = (chat) => chat.status === 'streaming' && chat.messages[1]?.parts.length > 1;
export const LONG = 'word '.repeat(100);

/** A script whose reply streams, and then stays open until `release`. */
export function holdOpen(reply) {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  function script() {
    const end = import.meta.jest.spyOn(ServerResponse.prototype, 'end').mockImplementation(function () {
      end.mockRestore();
      void released.then(() => this.end());
      return this;
    });
    return reply;
  }
  return { script, release };
}
