// npm run test:browser. With SCREENSHOT=docs/ui.png it saves the picture in the docs.
import { join } from 'node:path';
import { chromium } from 'playwright-core';
import which from 'which';
import { connect } from '../../src/client/index.js';
import { RunReader } from '../../src/history/reader.js';
import { apiError, sequence, text, toolCall } from '../../src/testing/index.js';
import { openProject, until } from '../embedded/project.js';

const CONFIG = `
  import { appendFileSync } from 'node:fs';
  import { setTimeout as sleep } from 'node:timers/promises';
  import { defineAgent, defineTool, ToolError } from 'longhaul';
  const tool = (name, run, more) => defineTool({ name, description: name, inputSchema: { type: 'object' }, run, ...more });
  const tools = [
    tool('get_order', async ({ id }) => {
      await sleep(150);
      if (id === 'A-7') throw new ToolError('There is no order A-7.');
      return { cents: 4900 };
    }, { idempotent: true }),
    tool('refund', async ({ id, ms = 200 }, { signal }) => {
      appendFileSync('refunds', id + '\\n');
      return sleep(ms, 'Refunded.', { signal });
    }),
    tool('close_account', () => 'Closed.', { needsApproval: true }),
  ];
  export default [defineAgent({ name: 'support', tools }), defineAgent({ name: 'billing', tools })];`;
const MARKUP = '` ![i](/i.png) [a](/a) **b** <i>c</i>';
const FOREVER = 600_000;

let p, client, browser, page, failed;
beforeAll(async () => {
  p = await openProject();
  p.write('longhaul.config.mjs', CONFIG);
  await p.cli(['up']);
  client = await connect({ home: join(p.dir, '.longhaul') });
  browser = await chromium.launch({
    executablePath: process.env.CHROMIUM_PATH ?? (await which('chromium')),
    args: ['--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
  });
  page = await browser.newPage({ viewport: { width: 1400, height: 1060 } });
  page.setDefaultTimeout(60_000);

  const slowly = (...content) => ({ content, delayMs: 40 });
  failed = await start('refund-1042', 'Refund the orders A-1042 and A-7.', [
    slowly(toolCall('get_order', { id: 'A-1042' }, 'toolu_1'), toolCall('get_order', { id: 'A-7' }, 'toolu_2')),
    slowly(toolCall('refund', { id: 'A-1042' })),
    apiError(401, 'authentication_error', 'API key is invalid.'),
  ]);
  await failed.wait();
});
afterAll(async () => {
  await Promise.all([browser?.close(), client?.close()]);
  await p.close();
});

function start(id, prompt, replies, agent = 'support') {
  p.model.play(sequence(...replies));
  return client.start(agent, prompt, { id });
}

async function startRefund(id) {
  const run = await start(id, 'Refund it.', [[toolCall('refund', { id, ms: FOREVER })]]);
  await until(() => refundsOf(id));
  await visit(run);
  return run;
}

const refundsOf = (id) =>
  p
    .read('refunds')
    .split('\n')
    .filter((line) => line === id).length;
/** Loading the UI is what takes the time. */
const visit = async ({ url }) => page.url().startsWith(`${url}/`) || page.goto(url);
const listUrl = () => failed.url.replace(/\/[^/]*$/, '');
const button = (name, within = page) => within.getByRole('button', { name, exact: true });
const dialog = () => page.locator('dialog[open]');
const bar = (label) => page.locator('g[role=button]').filter({ hasText: label });
const editor = (part) => page.locator('.cm-content').filter({ hasText: part }).last();

test('the timeline reads as the conversation, with failures in red', async () => {
  await visit(failed);
  await button('Descending').click();
  const bars = [
    ['Step 1: model', false],
    ['Step 1: get_order {"id":"A-1042"}', false],
    ['Step 1: get_order {"id":"A-7"}', true],
    ['Step 2: model', false],
    ['Step 2: refund {"id":"A-1042"}', false],
    ['Step 3: model', true],
  ];
  const isRed = async (label) => {
    const stroke = await bar(label).locator('line').first().getAttribute('stroke');
    const [red, green] = Buffer.from(stroke.slice(1), 'hex');
    return [label, red > 2 * green];
  };
  expect(await Promise.all(bars.map(([label]) => isRed(label)))).toEqual(bars);
  if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT });
});

test('a failure says why, and how to go on', async () => {
  await visit(failed);
  expect(await editor('"failure"').innerText()).toMatch(/API key is invalid\.\s+To go on: longhaul resume refund-1042/);
});

test('a downloaded history replays, unless it was made readable', async () => {
  await visit(failed);
  async function replayDownload(format) {
    await button('Download').first().click();
    await dialog().getByText(format, { exact: true }).click();
    const [download] = await Promise.all([page.waitForEvent('download'), button('Download', dialog()).click()]);
    return p.cli(['replay', await download.path(), '--json']);
  }
  const { id, error, steps } = await failed.report();
  for (const format of ['Encoded', 'Decoded']) {
    const { stdout, stderr } = await replayDownload(format);
    expect(stdout ? JSON.parse(stdout) : stderr).toMatchObject({ id, error, steps });
  }
  expect(await replayDownload('Human Readable')).toMatchObject({ code: 2, stderr: expect.stringContaining('encoded') });
});

test("a call's id, input and result are readable JSON", async () => {
  await visit(failed);
  await bar('get_order {"id":"A-1042"}').locator('text').click({ force: true });
  const json = async (part) => JSON.parse(await editor(part).innerText());
  expect(await json('"runKey"')).toMatchObject({ id: 'toolu_1', name: 'get_order', input: { id: 'A-1042' } });
  expect(await editor('"type": "result"').innerText()).toMatch(/"id": "toolu_1"[^]*cents.*4900/);
});

test('the summary and the current details say what the run does, and markup in them stays text', async () => {
  const run = await start('markup', MARKUP, [[toolCall('refund', { id: MARKUP, ms: FOREVER })]]);
  await until(() => refundsOf(MARKUP));
  await visit(run);
  await page.getByRole('tab', { name: 'User Metadata' }).click();
  for (const [index, lead] of ['support: ', 'Step 1: refund {"id":"'].entries()) {
    const field = page.frameLocator('iframe >> nth=' + index).locator('main');
    await field.getByText(lead).first().waitFor();
    expect(await field.innerText()).toContain(`${lead}${MARKUP.replace('`', "'")}`);
    expect(await field.locator(':not(p, code)').count()).toBe(0);
  }
  await run.cancel();
});

test('runs are filtered by agent and by waiting, and a waiting run gives the command to approve', async () => {
  const run = await start('closing', 'Close it.', [[toolCall('close_account', {}, 'toolu_9')]], 'billing');
  await run.wait();
  await until(async () => (await client.approvals()).length);
  async function idsOf(query) {
    await page.goto(`${listUrl()}?query=${encodeURIComponent(query)}`);
    await page.getByRole('link', { name: 'agentRun' }).first().waitFor();
    return Promise.all([failed, run].map(({ id }) => page.getByRole('link', { name: id, exact: true }).count()));
  }
  expect(await idsOf('LonghaulAgent="support"')).toEqual([1, 0]);
  expect(await idsOf('LonghaulWaiting=true')).toEqual([0, 1]);

  await page.getByRole('link', { name: run.id, exact: true }).click();
  await page.getByRole('tab', { name: 'User Metadata' }).click();
  const details = page.frameLocator('iframe >> nth=1').getByText('Waiting for approval');
  expect(await details.innerText()).toContain('longhaul approve closing toolu_9');
});

test.each([
  ['Cancel', () => button('Request Cancellation').click(), 'Confirm'],
  ['Terminate', () => openMenuItem('Terminate'), 'Terminate'],
])('after %s a run can be resumed, and its cut call is not repeated', async (id, openDialog, confirm) => {
  const run = await startRefund(id);
  await openDialog();
  await button(confirm, dialog()).click();
  expect((await run.wait()).status).toBe('cancelled');
  await run.resume();
  expect(await run.wait()).toMatchObject({ status: 'completed', steps: [{ calls: [{ interrupted: true }] }, {}] });
  expect(refundsOf(id)).toBe(1);
});

test('a decision that is sent as a signal approves the call', async () => {
  const run = await start('signal/1 a', 'Close it.', [[toolCall('close_account', {}, 'toolu_8')]]);
  await run.wait();
  await visit(run);
  await openMenuItem('Send a Signal');
  await button('Select a signal', dialog()).click();
  await dialog().getByRole('option', { name: 'decision' }).click();
  const data = dialog().locator('.cm-content[contenteditable=true]');
  await data.fill(JSON.stringify({ callId: 'toolu_8', approved: true }));
  await data.blur();
  await data.locator('.cm-line').nth(2).waitFor();
  await button('Submit', dialog()).click();
  await until(async () => (await run.report()).status === 'completed');
  expect((await run.report()).steps[0].calls[0]).toMatchObject({ result: 'Closed.', decisions: [{ approved: true }] });
  const { log } = (await new RunReader(client.temporal, run.id).snapshot()).current;
  expect(log.find(({ entry }) => entry.type === 'decided').entry).toHaveProperty('proof');
});

async function openMenuItem(name) {
  await button('More Actions').click();
  await page.getByRole('menuitem', { name }).click();
}

test('after Reset the model is asked again, and no side effect is repeated unasked', async () => {
  const refund = (id) => [toolCall('refund', { id })];
  const run = await start('reset', 'Refund them.', [refund('first'), refund('second')]);
  await run.wait();
  await visit(run);
  p.model.play(sequence(refund('first'), refund('the second')));
  await button('Reset').click();
  await dialog().getByRole('textbox').first().click({ force: true });
  await dialog().getByRole('option').first().click();
  await button('Confirm', dialog()).click();
  await until(() => p.model.requestCount);
  expect(await run.wait()).toMatchObject({
    steps: [{ calls: [{ result: 'Refunded.' }] }, {}],
    approvals: [{ input: { id: 'the second' }, reason: 'reset' }],
  });
  expect(['first', 'second', 'the second'].map(refundsOf)).toEqual([1, 1, 0]);
});

test.each([
  ['form', { agent: 'billing', prompt: 'Hello' }, { status: 'completed', agent: 'billing', text: 'From the form.' }],
  ['form-typo', { promt: 'Hello' }, { status: 'failed', error: { message: expect.stringContaining('"prompt"') } }],
])('the Start Workflow form starts a run, or says what is wrong: %s', async (id, input, expected) => {
  p.model.play(sequence([text('From the form.')]));
  await page.goto(`${listUrl()}/start-workflow`);
  const fields = { 'Workflow ID': id, 'Task Queue': 'longhaul', 'Workflow Type': 'agentRun' };
  for (const [name, value] of Object.entries(fields)) await page.getByRole('textbox', { name }).fill(value);
  await page.getByText('Task Queue is Active').waitFor();
  const data = page.locator('.cm-content[contenteditable=true]:visible');
  await data.fill(JSON.stringify(input));
  // On losing the focus it indents the JSON, which moves the button.
  await data.blur();
  await data.locator('.cm-line').nth(2).waitFor();
  await button('Start Workflow').click();
  await until(async () => (await client.list({ limit: 100 })).some((run) => run.id === id));
  expect(await client.get(id).wait()).toMatchObject(expected);
});
