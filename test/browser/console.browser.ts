// npm run test:browser. With SCREENSHOTS=FOLDER it saves pictures of each page. inbox-light.png is docs/console.png.
import { once } from 'node:events';
import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { chromium } from 'playwright-core';
import which from 'which';
import { connect } from '../../src/client/index.js';
import { apiError, text, textOf, toolCall } from '../../src/testing/index.js';
import { openProject, until } from '../embedded/project.js';

const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
const CONFIG = `
  import { content, defineAgent, defineTool, subagent } from 'longhaul';
  import { askUser, workspace } from 'longhaul/tools';
  const tool = (name, run, more) => defineTool({ name, description: name, inputSchema: { type: 'object' }, run, ...more });
  const tools = [
    tool('get_order', ({ order }) => ({ order, total: 49, state: 'delivered' }), { idempotent: true }),
    tool('refund', ({ amount }) => 'Refunded ' + amount, { needsApproval: true }),
    tool('photo', () => content([{ type: 'image', source: { type: 'base64', media_type: 'image/png', data: '${PIXEL}' } }])),
    askUser(),
  ];
  export default [
    defineAgent({ name: 'support', tools: [...tools, subagent(defineAgent({ name: 'clerk', tools }))] }),
    defineAgent({ name: 'coder', tools: [workspace({ from: 'repo' })] }),
  ];`;
const HOSTILE = '<img src=/x onerror="document.title=1"> ![i](/i.png) <a href="/a">a</a>';

/** The replies to each prompt, in order. */
const replies = new Map();
const problems = [];
let p, client, server, link, browser, page;

beforeAll(async () => {
  p = await openProject();
  p.write('longhaul.config.mjs', CONFIG);
  mkdirSync(join(p.dir, 'repo'));
  p.write('repo/a.sql', Buffer.from('-- café\n', 'latin1'));
  p.model.play(({ messages }) => {
    const step = messages.filter(({ role }) => role === 'assistant').length;
    return replies.get(textOf(messages[0].content))?.[step] ?? [text('That is done.')];
  });
  await p.cli(['up']);
  client = await connect({ home: join(p.dir, '.longhaul') });
  server = p.spawn(['console']);
  link = String(await once(server.stdout, 'data')).trim();
  browser = await chromium.launch({
    executablePath: process.env.CHROMIUM_PATH ?? (await which('chromium')),
    args: ['--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
  });
  page = await browser.newPage({ viewport: { width: 1100, height: 880 } });
  page.setDefaultTimeout(20_000);
  page.on('pageerror', (error) => problems.push(error.message));
  page.on('console', (line) => line.text().includes('Content Security Policy') && problems.push(line.text()));
});
afterEach(() => {
  if (problems.length > 0) throw new Error(problems.splice(0).join('\n'));
});
afterAll(async () => {
  server?.kill();
  await Promise.all([browser?.close(), client?.close()]);
  await p.close();
});

const visit = (hash) => page.goto(new URL(hash, link).href);
const button = (name, within = page) => within.getByRole('button', { name, exact: true });
const dialog = () => page.locator('dialog[open]');
const card = (id) => page.getByRole('article', { name: new RegExp(` in ${id}$`) });
const see = (words, within = page) => within.getByText(words).first().waitFor();

async function start(id, prompt, ...script) {
  replies.set(prompt, script);
  const run = await client.start('support', prompt, { id });
  await run.wait();
  return run;
}

const startRefund = (order, amount = 49, reason = 'It arrived broken.') =>
  start(
    `refund-${order}`,
    `Order ${order}: ${reason} Can I have my money back?`,
    [text('I will look up the order first.'), toolCall('get_order', { order })],
    [text('It was delivered, so a refund is due.'), toolCall('refund', { order, amount, reason }, 'toolu_refund')],
  );

async function lastCall(run) {
  await until(async () => (await run.report()).status === 'completed');
  return (await run.report()).steps.flatMap(({ calls }) => calls).at(-1);
}

/** Every page must fit a phone. */
async function checkLook(name) {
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

test('it needs the right token, which leaves the address and survives a reload', async () => {
  await visit('#/');
  await see('The console needs its token');
  await visit('#token=wrong');
  await see('This token is wrong');
  await page.goto(link);
  await page.reload();
  await see('Nothing waits for you');
  expect(page.url()).not.toContain('token');
  await checkLook('empty');
  await visit('#/runs/missing');
  await see('No run or batch has this id');
});

test('a person approves, edits, rejects and answers, and no card moves meanwhile', async () => {
  const approved = await startRefund('A-1042');
  const question = { question: 'Which address should the new kettle go to?', options: ['Home', 'Office'] };
  const asked = await start('kettle', 'Replace the kettle of order A-1050.', [toolCall('ask_user', question)]);
  const edited = await startRefund('A-1057', 320, 'I was charged twice.');
  const rejected = await startRefund('A-1063', 18, 'It is the wrong size.');
  await edited.send('Only the second charge, please.');
  await visit('#/inbox');
  await see('Only the second charge, please.', card(edited.id));
  await card(rejected.id).waitFor();
  await checkLook('inbox');
  await card(approved.id).getByText('What led here').click();
  await see('I will look up the order first.', card(approved.id));
  const place = () => card(rejected.id).evaluate((element) => element.offsetTop);
  const before = await place();

  await button('Approve', card(approved.id)).click();
  await button('Answer', card(asked.id)).click();
  await button('Office', dialog()).click();
  await button('Send answer').click();
  await button('Edit', card(edited.id)).click();
  await dialog().getByRole('textbox').fill('{ amount');
  await button('Approve edited').click();
  await see('That is not JSON', dialog());
  await checkLook('edit');
  await dialog().getByRole('textbox').fill('{ "amount": 160 }');
  await button('Approve edited').click();
  await button('Reject', card(rejected.id)).click();
  await dialog().getByRole('textbox').fill('It was worn.');
  await button('Reject', dialog()).click();

  expect(await Promise.all([approved, asked, edited, rejected].map(lastCall))).toMatchObject([
    { result: 'Refunded 49' },
    { result: 'Office' },
    { approvedInput: { amount: 160 } },
    { decisions: [{ approved: false, reason: 'It was worn.' }] },
  ]);
  // An answer from before the decisions would bring a cleared card back.
  await page.waitForResponse(
    async (got) => got.url().includes('api/inbox') && (await got.json()).requests.length === 0,
  );
  expect(await place()).toBe(before);
  await button('Clear done').click();
  await see('Nothing waits for you');
});

test('a selection covers only what was on screen, and names what somebody else decided', async () => {
  const [mine, theirs, changed] = await Promise.all(['B-1', 'B-2', 'B-3'].map((order) => startRefund(order)));
  await Promise.all([mine, theirs, changed].map(({ id }) => card(id).waitFor()));
  await page.getByLabel('Select all shown').check();
  await button('Approve selected').click();
  const [late] = await Promise.all([startRefund('B-4'), theirs.reject('toolu_refund'), changed.send('Stop!')]);
  await card(late.id).waitFor();
  await see('This request has changed', card(changed.id));
  await button('Approve 3').click();
  await see('1 of 3 went through', dialog());
  expect(await dialog().getByRole('alert').innerText()).toMatch(/refund-B-2: .*already decided/);
  await checkLook('selection');
  await button('Back').click();
  expect(await lastCall(mine)).toMatchObject({ result: 'Refunded 49' });
  for (const run of [late, changed]) expect((await run.report()).approvals).toHaveLength(1);
  await button('Show it').click();
  await see('Stop!', card(changed.id));
  await Promise.all([late.cancel(), changed.cancel()]);
});

test('the keyboard alone selects and approves', async () => {
  const run = await startRefund('C-1');
  await until(async () => (await client.approvals()).map(({ runId }) => runId).join() === run.id);
  await page.reload();
  await card(run.id).waitFor();
  await page.keyboard.press('j');
  await page.keyboard.press('x');
  await see('1 selected');
  while ((await page.locator(':focus').innerText()) !== 'Approve') await page.keyboard.press('Tab');
  await page.keyboard.press('Enter');
  expect(await lastCall(run)).toMatchObject({ result: 'Refunded 49' });
});

test('markup stays text, and hidden characters show in an input', async () => {
  const run = await start('a/b <i>?#%', HOSTILE, [
    text(HOSTILE),
    toolCall('refund', { [HOSTILE]: 'pay\u202e001\u200b' }),
  ]);
  // The rows stand still under the pointer, so the first list must have the run.
  await until(async () => (await client.list()).some(({ id }) => id === run.id));
  await visit('#/runs');
  await page.getByRole('link', { name: HOSTILE }).click();
  await see(HOSTILE, page.getByRole('region', { name: 'Step 1' }));
  expect(await page.getByRole('article').innerText()).toContain('pay\\u202e001\\u200b');
  expect(await page.locator('main :is(img, i, [href="/a"])').count()).toBe(0);
  await checkLook('hostile');
  await run.cancel();
});

test('a run is followed as it writes, cancelled, resumed and forked', async () => {
  const stalled = {
    content: [text('Looking at the photo, the lid is cracked. '.repeat(100))],
    delayMs: 50,
    fault: 'stall',
  };
  const script = [
    [text('I will check the order and its photo.'), toolCall('get_order', { order: 'D-7' }), toolCall('photo')],
    stalled,
  ];
  replies.set('Is the kettle damaged?', script);
  await client.start('support', 'Is the kettle damaged?', { id: 'live' });
  await visit('#/runs/live');
  await see('Looking at', page.locator('.live'));
  await see('Waiting for the model.');
  await page.getByRole('img').waitFor();
  await checkLook('run');
  await button('Cancel').click();
  await button('Cancel the run').click();
  script[1] = [text('Yes, it is damaged.')];
  await button('Resume').click();
  await button('Resume', dialog()).click();
  await see('Yes, it is damaged.');
  await page.getByLabel('Message').fill('Then replace it.');
  await button('Send').click();
  await see('That is done.');
  await page.reload();
  await see('Then replace it.');
  expect(await page.getByRole('link', { name: 'Temporal UI' }).getAttribute('href')).toBe(client.get('live').url);

  script[1] = [text('No, it is whole.')];
  await button('Fork', page.getByRole('region', { name: 'Step 1' })).click();
  await button('Fork', dialog()).click();
  await see('No, it is whole.');
  await see('Yes, it is damaged.', page.getByRole('region', { name: 'Origin' }));
  await checkLook('fork');
});

test("a sub-agent's steps keep up with it, and link to its own page", async () => {
  replies.set('Refund E-1.', [[text('I will refund it.'), toolCall('refund', { amount: 5 })], [text('It is paid.')]]);
  await start('team', 'Ask the clerk.', [toolCall('clerk', { prompt: 'Refund E-1.' })]);
  await visit('#/runs/team');
  await page.locator('.call summary').click();
  await page.getByText("The sub-agent's steps").click();
  await see('I will refund it.');
  await button('Approve').click();
  await see('It is paid.', page.locator('.call .step'));
  await page.locator('.call').getByRole('link').click();
  await see('Parent');
});

test("a workspace's changes show what was removed, and download byte for byte", async () => {
  replies.set('Tidy up.', [
    [toolCall('run_command', { command: 'rm a.sql; mkdir node_modules; touch node_modules/kept' })],
  ]);
  const run = await client.start('coder', 'Tidy up.', { id: 'tidy' });
  await run.wait();
  await visit('#/runs/tidy');
  await page.getByText('Changes in the workspace').click();
  await see('--- caf', page.locator('.removed'));
  await see('node_modules/kept: git ignores it');
  const [download] = await Promise.all([page.waitForEvent('download'), button('Download the patch').click()]);
  expect(readFileSync(await download.path())).toEqual(await run.changes());
});

test('a batch has its plot, its failures, results to filter and download, and a dry fork beside it', async () => {
  const items = Array.from({ length: 8 }, (_, n) => ({ key: `T-${n}`, prompt: `Sort ticket ${n}` }));
  const sort = (word) => [{ content: [text(word)], usage: { input_tokens: 9000 } }];
  for (const [n, { prompt }] of items.entries()) replies.set(prompt, sort(n % 2 ? 'billing' : 'shipping'));
  replies.set('Sort ticket 6', [apiError(400, 'invalid_request_error', 'The ticket is unreadable.')]);
  const batch = await client.startBatch('support', items, { id: 'tickets', budget: { usd: 1 }, concurrency: 3 });
  await visit('#/runs/tickets');
  await batch.wait();
  await see('The ticket is unreadable.', page.getByRole('region', { name: 'failures' }));
  await see('Budget $1.00');
  await checkLook('batch');
  await page.getByLabel('Find in the results').fill('billing');
  await page.reload();
  const results = page.getByRole('region', { name: 'results' });
  await results.waitFor();
  expect(await results.getByRole('link').allInnerTexts()).toEqual(['T-1', 'T-3', 'T-5', 'T-7']);
  const [download] = await Promise.all([page.waitForEvent('download'), button('All as CSV').click()]);
  expect(readFileSync(await download.path(), 'utf8')).toMatch(/T-2.*shipping/);

  replies.set('Sort ticket 1', sort('fraud'));
  await button('Dry fork').click();
  await dialog().getByRole('spinbutton').fill('3');
  await button('Fork', dialog()).click();
  await see('2 stayed the same and 1 changed');
  expect(await page.getByRole('region', { name: 'changes' }).innerText()).toMatch(/T-1[^]*billing[^]*fraud/);
  await checkLook('diff');
});

test('the list filters, and schedules are listed', async () => {
  await visit('#/runs');
  await see('Is the kettle damaged?');
  await checkLook('list');
  await page.getByLabel('Only batches').check();
  await page.getByText('Is the kettle damaged?').first().waitFor({ state: 'detached' });
  await see('8 rows');
  await page.getByLabel('Only batches').uncheck();
  await page.getByLabel('Status').selectOption('failed');
  await page.reload();
  await see('Sort ticket 6');
  expect(await page.locator('tbody tr').count()).toBe(1);
  await page.getByLabel('Agent').fill('nobody');
  await page.keyboard.press('Enter');
  await see('No run matches');
  await client.addSchedule('morning', { cron: '0 7 1 7 *', prompt: 'Report on the open tickets.' });
  await until(async () => (await client.listSchedules()).length > 0);
  await page.getByRole('link', { name: 'Schedules' }).click();
  await see('Report on the open tickets.');
  await checkLook('schedules');
});
