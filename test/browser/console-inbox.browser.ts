import { toolCall } from '../../src/testing/index.js';
import { until } from '../support/until.js';
import {
  button,
  card,
  checkLook,
  client,
  dialog,
  hold,
  lastCall,
  loseResponse,
  p,
  page,
  region,
  replies,
  see,
  setUp,
  start,
  startRefund,
  visit,
} from './console.js';

setUp();
afterEach(async () => {
  await Promise.all((await client.list({ status: 'waiting', limit: 100 })).map(({ id }) => client.get(id).cancel()));
  await until(async () => (await client.list({ status: 'waiting' })).length === 0);
});

const startRefunds = (...orders) => Promise.all(orders.map((order) => startRefund(order)));
const waits = async (run) => (await run.report()).approvals.length === 1;

async function openInbox(runs, hash = '#/inbox') {
  await until(async () => (await client.approvals()).length === runs.length);
  await visit(hash);
  await page.locator('.request').first().waitFor();
}

/** The page has one request in flight at most, so no list reaches it after this. */
async function freezeInbox() {
  const release = await hold('**/api/inbox');
  await page.waitForRequest('**/api/inbox');
  return release;
}

async function edit(run, amount) {
  await button('Edit', card(run.id).last()).click();
  await dialog().getByLabel('amount').fill(amount);
  await button('Approve edited').click();
}

async function approveAll(runs) {
  await page.getByLabel('Select all shown').check();
  await button('Approve selected').click();
  await button(`Approve ${runs.length}`).click();
}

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
  await dialog().getByLabel('amount').fill('160');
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
  await see('Approved with an edit', card(edited.id));
  expect(await place()).toBe(before);
  await button('Clear done').click();
  await see('Nothing waits for you');
});

test('of two who decide at once, both see the input that was approved', async () => {
  const [mine, theirs, watched] = await Promise.all(['R-1', 'R-2', 'R-3'].map((order) => startRefund(order, 132)));
  await openInbox([mine, theirs, watched]);
  const release = await freezeInbox();
  await edit(mine, '50');
  for (const run of [theirs, watched]) await run.approve('toolu_refund', { input: { amount: 50 }, by: 'ann' });
  await button('Approve', card(theirs.id)).click();
  await see('Yours came too late', card(theirs.id));
  release();
  await see('Approved with an edit', card(mine.id));
  for (const { id } of [theirs, watched]) await see('Approved with an edit by ann', card(id));
  for (const { id } of [mine, theirs, watched]) expect(await card(id).locator('ins').allInnerTexts()).toEqual(['50']);
  await page.setViewportSize({ width: 360, height: 860 });
  const outcome = card(theirs.id).getByRole('status');
  expect(await outcome.evaluate((element) => element.scrollHeight - element.clientHeight)).toBe(0);
  await page.setViewportSize({ width: 1100, height: 880 });
  await checkLook('race');
});

test("an edit is a form that the schema checks, and the tool's own refusal is no approval", async () => {
  const run = await startRefund('F-1');
  await openInbox([run]);
  await edit(run, '900');
  await see('amount: 900 is greater than 500', dialog());
  await dialog().getByLabel('amount').fill('49,90');
  expect(await dialog().locator('input:invalid').count()).toBe(1);
  await dialog().getByLabel('amount').fill('13');
  await button('Approve edited').click();
  await see('The tool refused the edit', card(run.id).first());
  await see('Not 13', card(run.id).nth(1));

  await button('Edit').click();
  await dialog().getByLabel('method').selectOption('voucher');
  await button('Add to lines').click();
  await dialog().getByLabel('item').fill('Kettle');
  await button('Approve edited').click();
  await see('lines 1: Fill in "isReturned"', dialog());
  await checkLook('edit');
  await dialog().getByLabel('isReturned').selectOption('true');
  await button('Approve edited').click();
  const { input, approvedInput, decisions } = await lastCall(run);
  expect(approvedInput).toEqual({ ...input, method: 'voucher', lines: [{ item: 'Kettle', isReturned: true }] });
  expect(decisions.map(({ problem }) => problem)).toEqual([expect.stringContaining('Not 13'), undefined]);
});

test("a sub-agent's tool can refuse an edit too", async () => {
  replies.set('Refund S-1.', [[toolCall('refund', { amount: 5 })]]);
  const run = await start('delegated', 'Ask the clerk about S-1.', [toolCall('clerk', { prompt: 'Refund S-1.' })]);
  await openInbox([run]);
  await edit(run, '13');
  await see('The tool refused the edit', card(run.id).first());
  await see('Not 13', card(run.id).nth(1));
  await edit(run, '4');
  await see('Approved with an edit', card(run.id).nth(1));
});

test('a request is not approved if a message has come since the page looked', async () => {
  const run = await startRefund('M-1');
  await openInbox([run]);
  await freezeInbox();
  await run.send('Stop, it is fraud.');
  await button('Approve', card(run.id)).click();
  await button('Show it').click();
  await see('Stop, it is fraud.', card(run.id));
  expect(await waits(run)).toBe(true);
});

test('a decision without a response has an unknown outcome, and then the true one', async () => {
  const runs = await startRefunds('U-1', 'U-2');
  await openInbox(runs);
  const release = await hold('**/request?*');
  await loseResponse('**/refund-U-1/approve');
  await page.route('**/refund-U-2/approve', (route) => route.abort());
  await approveAll(runs);
  await button('Close').waitFor();
  expect(await dialog().getByText('Outcome unknown').count()).toBe(2);
  release();
  await see('Approved by console', dialog().getByRole('row', { name: 'U-1' }));
  await see('It still waits', dialog().getByRole('row', { name: 'U-2' }));
  await see('1 of 2 confirmed');
  await checkLook('unknown');
});

test('a selection that is approved while the service stalls ends with the truth', async () => {
  const runs = await startRefunds('S-1', 'S-2');
  await openInbox(runs);
  const { pid } = (await p.json(['status'])).server;
  process.kill(pid, 'SIGSTOP');
  try {
    await approveAll(runs);
    await dialog().getByText('Outcome unknown').first().waitFor({ timeout: 60_000 });
  } finally {
    process.kill(pid, 'SIGCONT');
  }
  await until(
    async () =>
      (await dialog()
        .getByText(/Approved by console|It still waits/)
        .count()) === 2,
  );
  const approved = (await Promise.all(runs.map(waits))).filter((isWaiting) => !isWaiting);
  await see(`${approved.length} of 2 confirmed`);
});

test.each([
  ['Stop', () => button('Stop').click()],
  ['Escape', () => page.keyboard.press('Escape')],
  [
    'leaving',
    () =>
      visit('#/schedules')
        .then(() => see('No schedules'))
        .then(() => page.goBack()),
  ],
])('%s ends a bulk approval, which then says how far it came', async (name, stop) => {
  const runs = await startRefunds(...[1, 2, 3, 4, 5].map((n) => `${name}-${n}`));
  await openInbox(runs);
  const release = await hold('**/approve');
  await approveAll(runs);
  await see('0 of 5 confirmed');
  await stop();
  await see('Stopping');
  release();
  await see('3 of 5 confirmed. You stopped before the other 2.');
  expect((await Promise.all(runs.map(waits))).filter(Boolean)).toHaveLength(2);
});

test('a selection covers only what was on screen, and names what somebody else decided', async () => {
  const [mine, theirs, changed] = await startRefunds('B-1', 'B-2', 'B-3');
  await openInbox([mine, theirs, changed]);
  await page.getByLabel('Select all shown').check();
  await button('Approve selected').click();
  const rejection = theirs.reject('toolu_refund', '', { by: 'ann' });
  const [late] = await Promise.all([startRefund('B-4'), rejection, changed.send('Stop!')]);
  await card(late.id).waitFor();
  await button('Approve 3').click();
  await see('1 of 3 confirmed', dialog());
  await see('Rejected by ann', dialog());
  await see('This request has changed', dialog());
  expect(await lastCall(mine)).toMatchObject({ result: 'Refunded 49' });
  expect(await Promise.all([late, changed].map(waits))).toEqual([true, true]);
});

test('the table filters, sorts and selects, and the confirmation has the total', async () => {
  const runs = await Promise.all([9, 120.5, 80, 300].map((amount, n) => startRefund(`T-${n}`, amount)));
  await runs[1].send('Only if it was sent back.');
  await openInbox(runs);
  await button('Show as a table').click();
  await page.getByLabel('Filter by amount').fill('>=80');
  await button('Sort by amount').click();
  await button('Sort by amount').click();
  await page.locator('[aria-sort=descending]').waitFor();
  expect(await region('Requests').getByRole('link').allInnerTexts()).toEqual([
    'refund-T-3',
    'refund-T-1',
    'refund-T-2',
  ]);
  await page.getByLabel('Select all shown').check();
  await checkLook('table');
  await button('Approve selected').click();
  await see('Total amount of refund: 500.50', dialog());
  await see('Only if it was sent back.', dialog());
  await checkLook('total');
  await button('Approve 3').click();
  await dialog().waitFor({ state: 'detached' });
  expect(await Promise.all(runs.map(waits))).toEqual([true, false, false, false]);
});

test('the selection and the place outlast a look at a run', async () => {
  const runs = await startRefunds('P-1', 'P-2', 'P-3', 'P-4');
  await openInbox(runs);
  const last = page.getByRole('article').last();
  await last.getByRole('checkbox').check();
  await last.getByRole('link').scrollIntoViewIfNeeded();
  const place = await page.evaluate('scrollY');
  expect(place).toBeGreaterThan(0);
  await last.getByRole('link').click();
  await see('Tokens in');
  await page.goBack();
  await see('1 selected');
  await page.waitForFunction((wanted) => scrollY === wanted, place);
});

test('a list from before a decision does not bring a cleared card back', async () => {
  const run = await startRefund('L-1');
  await openInbox([run]);
  const stale = await (await page.waitForResponse('**/api/inbox')).json();
  await button('Approve', card(run.id)).click();
  await button('Clear done').click();
  await page.route('**/api/inbox', (route) => route.fulfill({ json: { ...stale, unreadable: ['marker'] } }));
  await see('marker');
  expect(await card(run.id).count()).toBe(0);
});

test('the keyboard alone approves a selection, and the focus goes to the next request', async () => {
  const runs = [await startRefund('C-1'), await startRefund('C-2')];
  await openInbox(runs);
  for (const key of ['j', 'x']) await page.keyboard.press(key);
  await see('1 selected');
  await page.keyboard.press('a');
  await dialog().waitFor();
  while ((await page.locator(':focus').innerText()) !== 'Approve 1') await page.keyboard.press('Tab');
  await page.keyboard.press('Enter');
  expect(await lastCall(runs[0])).toMatchObject({ result: 'Refunded 49' });
  await page.locator('.request:focus').waitFor();
});

test('a question reads as prose, and takes no blank answer', async () => {
  const question = 'Refund 49,90\u00a0€? می\u200cخواهید';
  await start('prose', 'Ask first.', [toolCall('ask_user', { question })]);
  await visit('#/inbox');
  expect(await card('prose').locator('dd').textContent()).toBe(question);
  await button('Answer', card('prose')).click();
  await dialog().getByLabel('Your answer').fill('   ');
  await button('Send answer').click();
  await see('The answer is empty', dialog());
});
