// The example's page on a scripted model. With SCREENSHOTS=FOLDER it saves pictures of each screen.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { getRequestListener } from '@hono/node-server';
import getPort from 'get-port';
import { chromium } from 'playwright-core';
import sharp from 'sharp';
import which from 'which';
import { createApp } from '../../examples/web-chat/app.js';
import { findTemporalBinary } from '../../src/embedded/index.js';
import { defineAgent, defineTool } from '../../src/index.js';
import { apiError, sequence, text, toolCall } from '../../src/testing/index.js';
import { approvalLink } from '../../src/web/index.js';
import { startStack, until } from '../support/stack.js';

const [DESKTOP, PHONE] = [
  { width: 1100, height: 760 },
  { width: 375, height: 700 },
];
const secret = 's'.repeat(32);
const problems = [];
/** Each call that has begun, as the function that ends it. */
const calls = [];
let s, server, url, browser, page, isDown;

beforeAll(async () => {
  const run = () => new Promise((end) => calls.push(end));
  const tool = (name) =>
    defineTool({ name, description: name, inputSchema: { type: 'object' }, needsApproval: true, run });
  s = await startStack([defineAgent({ name: 'support', tools: [tool('send_replacement'), tool('refund')] })]);
  const app = await createApp({ client: s.client, linkSecret: secret });
  const listener = getRequestListener(app, { overrideGlobalObjects: false });
  server = createServer((request, response) =>
    isDown && request.url.startsWith('/api') ? response.destroy() : void listener(request, response),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  url = `http://127.0.0.1:${server.address().port}`;
  browser = await chromium.launch({
    executablePath: process.env.CHROMIUM_PATH ?? (await which('chromium')),
    args: ['--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
  });
});
beforeEach(async () => {
  calls.length = 0;
  isDown = false;
  page = await browser.newPage({ viewport: DESKTOP });
  page.setDefaultTimeout(30_000);
  page.on('pageerror', (error) => problems.push(error.message));
  page.on('console', (line) => line.text().includes('Content Security Policy') && problems.push(line.text()));
  await page.goto(url);
});
afterEach(async () => {
  await page.close();
  if (problems.length > 0) throw new Error(problems.splice(0).join('\n'));
});
afterAll(async () => {
  server?.close().closeAllConnections();
  await browser?.close();
  await s.close();
});

const button = (name, on = page) => on.getByRole('button', { name, exact: true });
const see = (words, within = page.locator('main')) => within.getByText(words).first().waitFor();
const messages = () => page.locator('article:visible').allInnerTexts();
const attach = (name, buffer, mimeType) => page.locator('[type=file]').setInputFiles({ name, mimeType, buffer });
const stalling = (words) => ({ content: [text(words.repeat(60))], delayMs: 20, fault: 'stall' });

async function say(words) {
  await page.getByLabel('Message').fill(words);
  await button('Send').click();
}

/** Checks that nothing is wider than the screen. */
async function look(name, on = page) {
  for (const [size, viewport] of Object.entries({ phone: PHONE, desktop: DESKTOP })) {
    await on.setViewportSize(viewport);
    expect(await on.evaluate(() => document.documentElement.scrollWidth)).toBe(viewport.width);
    if (process.env.SCREENSHOTS) await on.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${size}.png`) });
  }
}

test('renders Markdown without HTML or requests, and lists the chats', async () => {
  const hostile = '<code><img src=/x onerror=alert(1)> ![a picture](http://127.0.0.1/i.png) [b](javascript:alert(1))';
  const answer = `**Returns** take \`30\` days.\n\n| item | usd |\n|---|--:|\n| lamp | 48 |\n\n\`\`\`\n${'long '.repeat(40)}\n\`\`\`\n\n${hostile}\n\n<script>alert(1)</script>`;
  s.model.play(sequence([text(answer)]));
  await page.getByLabel('Message').fill('How do returns work?');
  await button('Send').dblclick();
  await button('Answer again').waitFor();
  const tags = await page.locator('.markdown *').evaluateAll((all) => all.map(({ localName }) => localName));
  expect([...new Set(tags)].join(' ')).toBe('p strong code table thead tr th tbody td pre a');
  expect([await page.locator('.markdown a').allInnerTexts(), s.model.requests.length]).toEqual([['a picture'], 1]);
  await look('chat-markdown');
  await button('New chat').click();
  await button('I want a refund.').waitFor();
  await look('chat-new');
  await page.setViewportSize(PHONE);
  await button('Chats').click();
  await look('chat-list');
  await page.getByRole('link', { name: /How do returns work/ }).click();
  await see('lamp');
});

test('a refund waits for a manager, who decides on a phone without scripts', async () => {
  s.model.play(
    sequence([text('A manager decides.'), toolCall('refund', { order: '<b>A-1</b>', usd: 500 })], [text('Paid.')]),
  );
  await say('Refund me');
  await see('waits for somebody else');
  const request = await until(async () => (await s.client.approvals())[0]);
  const manager = await browser.newPage({ viewport: PHONE, javaScriptEnabled: false });
  await manager.goto(approvalLink(request, { url: `${url}/api`, secret, name: 'Mia' }));
  await see('<b>A-1</b>', manager);
  await say('Any news?');
  await see('Passed on');
  expect(await button('Approve').count()).toBe(0);
  await look('chat-waiting');
  await button('Approve', manager).click();
  await see('has changed', manager);
  await see('Any news?', manager);
  await look('link-changed', manager);
  await button('Approve', manager).click();
  await see('approved by Mia', manager);
  await look('link-decided', manager);
  await manager.close();
  (await until(() => calls[0]))('Refunded.');
  await see('Paid.');
  expect(await messages()).toEqual(['Refund me', expect.stringMatching(/done[^]*Refunded/), 'Any news?', 'Paid.']);
});

test('a call that had its effect stays through an outage and a regenerate', async () => {
  s.model.play(sequence([toolCall('send_replacement', { order: 'A-1' })], [text('On its way.')], [text('Again.')]));
  await say('It is broken');
  await button('Approve').waitFor();
  await look('chat-approval');
  await button('Approve').click();
  const end = await until(() => calls[0]);
  isDown = true;
  server.closeAllConnections();
  end('Shipped.');
  await see('Trying again');
  await page.reload();
  await see('cannot be reached');
  expect(await page.getByLabel('Message').count()).toBe(0);
  await look('chat-down');
  isDown = false;
  await button('Answer again').click();
  await see('Again.');
  expect([await messages(), calls.length]).toEqual([['It is broken', expect.stringMatching(/Shipped[^]*Again/)], 1]);
});

test('a stopped reply, a stopped call and a failure read the same after a reload', async () => {
  const failure = apiError(403, 'permission_error', 'no');
  s.model.play(
    sequence(stalling('Boil it. '), [toolCall('send_replacement', { order: 'A-1' })], failure, [text('Back.')]),
  );
  await say('Tea?');
  await see('Boil it.');
  await say('With milk');
  await until(async () => (await page.getByLabel('Message').inputValue()) === '');
  await page.reload();
  await see('Boil it.');
  expect(await messages()).toEqual(['Tea?', expect.stringContaining('Boil it.'), 'With milk']);
  await button('Stop').click();
  await button('Try again').waitFor();
  await say('It is broken');
  await button('Approve').click();
  const end = await until(() => calls[0]);
  await button('Stop').click();
  await see('outcome unknown');
  end();
  await say('Well?');
  await see('The reply failed');
  const before = await messages();
  await page.reload();
  await see('The reply failed');
  expect(await messages()).toEqual(before);
  expect(before.join()).toMatch(/Boil it[^]*With milk[^]*outcome unknown[^]*The reply failed/);
  await look('chat-stopped');
  await button('Try again').click();
  await see('Back.');
});

test('a message that is sent again after a lost response counts once', async () => {
  s.model.play(sequence([text('Once.')]));
  await page.getByLabel('Message').waitFor();
  await page.route('**/api/chat', async (route) => {
    if (route.request().method() !== 'POST') return route.continue();
    await route.fetch();
    await route.abort();
  });
  await say('Hello');
  await see('may not have arrived');
  await page.unrouteAll({ behavior: 'ignoreErrors' });
  await button('Send').click();
  await see('Once.');
  await page.reload();
  await see('Once.');
  expect([await messages(), s.model.requests.length]).toEqual([['Hello', 'Once.'], 1]);
});

test('a refused file stays in the draft, and three photos come back after a reload', async () => {
  s.model.play(sequence());
  await attach(`${'a very long name '.repeat(9)}.zip`, Buffer.from([0, 255, 254, 0, 1]), 'application/zip');
  await say('See this');
  await see('cannot be sent');
  expect([await messages(), await page.getByLabel('Message').inputValue()]).toEqual([[], 'See this']);
  await look('chat-refused');
  await page.getByRole('button', { name: /^Remove/ }).click();
  const create = { width: 1200, height: 800, channels: 3, background: '#d59a2b' };
  const photo = await sharp({ create }).png({ compressionLevel: 0 }).toBuffer();
  for (const count of [1, 2, 3]) {
    await attach('photo.png', photo, 'image/png');
    await see('photo.png');
    await button('Send').click();
    await page
      .getByText('done', { exact: true })
      .nth(count - 1)
      .waitFor();
  }
  await page.reload();
  await page.getByTitle('Enlarge').nth(2).waitFor();
  await look('chat-photos');
  await page.getByTitle('Enlarge').nth(2).click();
  expect((await page.locator('dialog[open] img').boundingBox()).width).toBeGreaterThan(600);
  await look('chat-enlarged');
});

test("the example's server restarts with its conversation, and its link still works", async () => {
  const [DATA, PORT] = [mkdtempSync(join(tmpdir(), 'longhaul-chat-')), await getPort()];
  const env = { PATH: process.env.PATH, HOME: DATA, TEMPORAL_CLI_PATH: await findTemporalBinary(), DATA, PORT };
  let output = '';
  async function whileServed(act) {
    const child = spawn(process.execPath, ['examples/web-chat/server.js'], {
      env,
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    const exited = once(child, 'exit');
    child.stdout.on('data', (piece) => (output += piece));
    try {
      await once(child.stdout, 'data');
      await act();
    } finally {
      child.kill();
      await exited;
    }
  }
  const link = () => /\S+\/approvals\/\S+/.exec(output)?.[0];
  await whileServed(async () => {
    await page.goto(`http://127.0.0.1:${PORT}`);
    await button('I want a refund.').click();
    await until(link);
  });
  await whileServed(async () => {
    await page.reload();
    await see('waits for somebody else');
    expect((await fetch(link(), { method: 'POST', body: new URLSearchParams({ decision: 'approve' }) })).ok).toBe(true);
    await see('on its way to your card');
    await look('example');
  });
  rmSync(DATA, { recursive: true });
}, 180_000);
