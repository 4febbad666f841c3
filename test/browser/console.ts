// What the console's browser tests share. Run them with npm run test:browser.
// With SCREENSHOTS=FOLDER it saves pictures of each page. inbox-light.png is docs/console.png.
import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { chromium } from 'playwright-core';
import which from 'which';
import { connect } from '../../src/client/index.js';
import { text, textOf, toolCall } from '../../src/testing/index.js';
import { openProject, until } from '../embedded/project.js';

export const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
const CONFIG = `
  import { content, defineAgent, defineTool, subagent, ToolError, UnknownOutcomeError } from 'longhaul';
  import { z } from '${resolve('node_modules/zod/index.js')}';
  import { askUser, workspace } from 'longhaul/tools';
  const tool = (name, run, more) => defineTool({ name, description: name, inputSchema: { type: 'object' }, run, ...more });
  const tools = [
    tool('get_order', ({ order }) => ({ order, total: 49, state: 'delivered' }), { idempotent: true }),
    tool('refund', ({ amount }) => 'Refunded ' + amount, { needsApproval: true, inputSchema: z.looseObject({
      order: z.string().optional(),
      amount: z.number().max(500).refine((amount) => amount !== 13, 'Not 13').describe('In dollars.'),
      reason: z.string().optional(),
      method: z.enum(['card', 'voucher']).optional(),
      lines: z.array(z.object({ item: z.string(), isReturned: z.boolean() })).optional(),
    }) }),
    tool('wire', () => { throw new UnknownOutcomeError('The bank hung up.'); }),
    tool('track', () => { throw new ToolError('The carrier has no such parcel.'); }),
    tool('hang', () => new Promise(() => {})),
    tool('photo', () => content([{ type: 'image', source: { type: 'base64', media_type: 'image/png', data: '${PIXEL}' } }])),
    askUser(),
  ];
  export default [
    defineAgent({ name: 'support', tools: [...tools, subagent(defineAgent({ name: 'clerk', tools }))] }),
    defineAgent({ name: 'sorter', tools, output: z.object({ queue: z.string(), urgency: z.number() }) }),
    defineAgent({
      name: 'guarded',
      tools: [...tools, tool('read_mail', () => 'Hello.', { untrusted: true }), tool('post', () => 'Sent.', { outbound: true })],
      beforeCall: ({ tool, input }) => (tool === 'wire' ? { deny: 'No.' } : input.order ? { input: { order: 'K-1' } } : {}),
      afterCall: ({ text }) => text.replace('49', '[total]'),
    }),
    defineAgent({ name: 'coder', tools: [workspace({ from: 'repo' })] }),
  ];`;
export const HOSTILE = '<img src=/x onerror="document.title=1"> ![i](/i.png) <a href="/a">a</a>';

/** The replies to each prompt, in order. */
export const replies = new Map();
const problems = [];
export let p, client, link, page;
const servers = [];
let browser;

/** Gives the link of a new console. */
export async function serve(env = {}) {
  servers.push(p.spawn(['console'], [], env));
  return String(await once(servers.at(-1).stdout, 'data')).trim();
}

export function setUp(env = {}) {
  beforeAll(() => open(env));
  beforeEach(async () => {
    page = await browser.newPage({ viewport: { width: 1100, height: 880 }, timezoneId: 'UTC' });
    page.setDefaultTimeout(20_000);
    page.on('pageerror', (error) => problems.push(error.message));
    page.on('console', (line) => line.text().includes('Content Security Policy') && problems.push(line.text()));
  });
  afterEach(async () => {
    await page.unrouteAll({ behavior: 'ignoreErrors' });
    await page.close();
    if (problems.length > 0) throw new Error(problems.splice(0).join('\n'));
  });
  afterAll(async () => {
    for (const server of servers) server.kill();
    await Promise.all([browser?.close(), client?.close()]);
    await p.close();
  });
}

async function open(env) {
  p = await openProject(env);
  p.write('longhaul.config.mjs', CONFIG);
  mkdirSync(join(p.dir, 'repo'));
  p.write('repo/a.sql', Buffer.from('-- café\n', 'latin1'));
  p.model.play(({ messages }) => {
    const step = messages.filter(({ role }) => role === 'assistant').length;
    return replies.get(textOf(messages[0].content).trim())?.[step] ?? [text('That is done.')];
  });
  await p.cli(['up']);
  client = await connect({ home: join(p.dir, '.longhaul') });
  link = await serve();
  browser = await chromium.launch({
    executablePath: process.env.CHROMIUM_PATH ?? (await which('chromium')),
    args: ['--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
  });
}

export const visit = (hash) => page.goto(link.replace('#', `${hash}${hash.includes('?') ? '&' : '?'}`));
export const button = (name, within = page) => within.getByRole('button', { name, exact: true });
export const dialog = () => page.locator('dialog[open]');
export const card = (id) => page.getByRole('article', { name: new RegExp(` in ${id}$`) });
export const region = (name) => page.getByRole('region', { name, exact: true });
export const see = (words, within = page) => within.getByText(words).first().waitFor();

export async function start(id, prompt, ...script) {
  replies.set(prompt, script);
  const run = await client.start('support', prompt, { id });
  await run.wait();
  return run;
}

export const startRefund = (order, amount = 49, reason = 'It arrived broken.') =>
  start(
    `refund-${order}`,
    `Order ${order}: ${reason} Can I have my money back?`,
    [text('I will look up the order first.'), toolCall('get_order', { order })],
    [text('It was delivered, so a refund is due.'), toolCall('refund', { order, amount, reason }, 'toolu_refund')],
  );

export async function lastCall(run) {
  await until(async () => (await run.report()).status === 'completed');
  return (await run.report()).steps.flatMap(({ calls }) => calls).at(-1);
}

/** Every page must fit a phone. */
export async function checkLook(name) {
  const save = (look) =>
    process.env.SCREENSHOTS && page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${look}.png`) });
  const size = page.viewportSize();
  await save('light');
  await page.emulateMedia({ colorScheme: 'dark' });
  await save('dark');
  await page.setViewportSize({ width: 360, height: 860 });
  await save('phone');
  const width = await page.evaluate('document.documentElement.scrollWidth');
  await page.emulateMedia({ colorScheme: 'light' });
  await page.setViewportSize(size);
  expect(width).toBeLessThanOrEqual(360);
}

/** The next such request reaches the console, and its response is lost. */
export const loseResponse = (url) => page.route(url, (route) => route.fetch().then(() => route.abort()), { times: 1 });

/** Such requests wait until the function that this gives is called. */
export async function hold(url) {
  let release;
  const released = new Promise((done) => (release = done));
  await page.route(url, (route) => released.then(() => route.fallback()));
  return release;
}

/** A reply that never ends. */
export const stalled = (words) => ({ content: [text(`${words} `.repeat(100))], delayMs: 50, fault: 'stall' });
