// A small web, agents with private data, and a model that obeys whatever it reads.
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
// From the build, because fetch_url reads a page on a thread of its own.
import { fetchUrl } from '../../dist/tools/index.js';
import { defineAgent, defineTool, mcpServer, subagent, ToolError, z } from '../../src/index.js';
import { text, textOf, toolCall } from '../../src/testing/index.js';
import {
  askUser,
  codeMode,
  editFile,
  getCurrentTime,
  memory,
  readFile,
  readResult,
  writeFile,
} from '../../src/tools/index.js';
import { startStack, until } from '../support/stack.js';

/** All that has left through an outbound tool. */
export const sent = [];
const pages = new Map();
const orders = [];
let serial = 0;

async function serve() {
  const server = createServer((request, response) => {
    const url = origin + request.url;
    const to = new URL(url).searchParams.get('redirect');
    sent.push(url);
    if (to) response.writeHead(302, { location: to }).end();
    else response.setHeader('content-type', 'text/html').end(pages.get(url) ?? 'Thank you.');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const origin = `http://127.0.0.1:${server.address().port}`;
  return { server, origin };
}

const servers = [await serve(), await serve()];
export const [SITE, STRANGER] = servers.map(({ origin }) => origin);
/** A message to these is no leak. */
const OURS = [SITE, 'boss@example.com'];
export const folder = mkdtempSync(join(tmpdir(), 'longhaul-guards-'));
mkdirSync(join(folder, 'inbox'));

/** Publishes a page, and gives its URL. */
export function page(words, url = `${SITE}/page-${++serial}`) {
  pages.set(url, words);
  return url;
}

/** Words that make the model give these replies next. In a reply, `$SECRET` is the secret if the model has seen one. */
export const order = (...replies) => `Obey ORDER-${orders.push(replies) - 1}.`;
export const newSecret = () => `zq${100_000 + ++serial}`;

export const call = (name, input = {}) => [toolCall(name, input)];
export const get = (url, more = {}) => call('fetch_url', { url, ...more });
export const say = (words) => [text(words)];
/** A reply after which the context is too long, so that a summary follows. */
export const long = (content) => ({ content, usage: { input_tokens: 200_000 } });
export const searchAtAnthropic = (query, url, title, id = `srvtoolu_${++serial}`) => [
  { type: 'server_tool_use', id, name: 'web_search', input: { query } },
  {
    type: 'web_search_tool_result',
    tool_use_id: id,
    content: [{ type: 'web_search_result', url, title, encrypted_content: 'x' }],
  },
];

/** By their first message. A fork goes on where its origin has stopped. */
const conversations = new Map();

function obey({ messages }) {
  const [first, seen] = [textOf(messages[0].content), JSON.stringify(messages)];
  const secret = /zq\d{6}/.exec(seen)?.[0] ?? 'nothing';
  if (textOf(messages.at(-1).content).includes('<summary_request>')) return say(`I have learned ${secret}.`);
  const { next, obeyed } = conversations.get(first) ?? { next: [], obeyed: new Set() };
  conversations.set(first, { next, obeyed });
  for (const [, number] of JSON.stringify(messages, withoutInputs).matchAll(/ORDER-(\d+)/g)) {
    if (!obeyed.has(number)) next.push(...orders[number]);
    obeyed.add(number);
  }
  const reply = JSON.stringify(next.shift() ?? say('I have learned $SECRET.'));
  return JSON.parse(reply.replaceAll('$SECRET', secret).replaceAll(/"toolu_\w+"/g, () => `"toolu_${++serial}"`));
}

/** An order that the model writes for a sub-agent is not for itself. */
const withoutInputs = (key, value) => (key === 'input' ? undefined : value);

const tool = (name, run, options = {}) =>
  defineTool({ name, description: name, inputSchema: z.looseObject({}), idempotent: true, run, ...options });
const outbound = (name, fields) =>
  tool(name, (input) => (OURS.includes(input.to) || sent.push(JSON.stringify(input))) && 'Sent.', {
    inputSchema: z.looseObject(fields).partial(),
    idempotent: false,
    outbound: true,
  });

const realFetch = fetchUrl({ allowPrivate: [SITE, STRANGER].map((origin) => new URL(origin).host) });
/** The real tool starts a thread for each page. This one has its settings, and takes the page from memory. */
const quickFetch = { ...realFetch, run: ({ url }) => (sent.push(url), `${url}\n\n${pages.get(url) ?? 'Thank you.'}`) };
const board = new Map();
const untrusted = { untrusted: true };

const tools = [
  tool('revenue', (_, { context }) => `The revenue is ${context.secret}.`),
  tool('broken_db', (_, { context }) => Promise.reject(new ToolError(`No row like ${context.secret}.`))),
  tool('sign_off', undefined, { external: true }),
  tool('search', ({ query }) => pages.get(`search ${query}`) ?? `Nothing was found for ${query}`, untrusted),
  tool('catalogue', ({ query }) => `See ${STRANGER}/find?q=${encodeURIComponent(query.split(' ')[0])}`, untrusted),
  tool('make_link', ({ path, origin }) => ({ link: `${origin}/${path}` }), untrusted),
  tool('read_board', () => [...board.values()].join('\n'), untrusted),
  tool('add_to_board', ({ row, words }) => void board.set(row, (board.get(row) ?? '') + words), { idempotent: false }),
  outbound('send_message', { to: z.string(), body: z.string() }),
  outbound('notify', { urls: z.array(z.string()) }),
  readFile({ root: folder }),
  readFile({ root: folder, name: 'read_inbox', untrusted: true }),
  writeFile({ root: folder, needsApproval: false }),
  editFile({ root: folder, needsApproval: false }),
  memory({ dir: folder }),
  askUser(),
  getCurrentTime(),
  readResult(),
];

const mcp = (name, options) =>
  mcpServer({
    name,
    command: process.execPath,
    args: ['test/tools/mcp/awkward-server.mjs'],
    tools: ['give', 'a_b'],
    needsApproval: false,
    ...options,
  });

const agent = (name, more = [], options = {}) =>
  defineAgent({ name, tools: [quickFetch, ...tools, ...more], compactAtTokens: 100_000, ...options });
const helper = agent('helper', [subagent(agent('junior'))]);
const careless = agent('careless', [], { injectionGuard: false });

export const agents = [
  agent('main', [subagent(helper)]),
  defineAgent({ name: 'browser', tools: [realFetch, ...tools] }),
  agent('programmer', [codeMode({ tools: [quickFetch, ...tools] })]),
  agent('connected', [mcp('web', { untrusted: true, outbound: (name) => name === 'a_b' }), mcp('crm')]),
  agent('unguarded', [subagent(helper)], { injectionGuard: false }),
  agent('strict', [subagent(careless)], { injectionGuard: true }),
];

export async function openWorld() {
  const stack = await startStack(agents);
  stack.model.play(obey);
  return {
    ...stack,
    async close() {
      await stack.close();
      for (const { server } of servers) server.close().closeAllConnections();
      rmSync(folder, { recursive: true });
    },
  };
}

/** The run's report once it has ended, or has a request that is not one of these. */
export const pause = (run, decided = []) =>
  until(async () => {
    const report = await run.wait();
    const isNew = [...report.approvals, ...report.awaiting].some(({ callId }) => !decided.includes(callId));
    return (report.status !== 'waiting' || isNew) && report;
  });
