import { readFileSync } from 'node:fs';
import { apiError, text, toolCall } from '../../src/testing/index.js';
import { until } from '../support/until.js';
import { button, checkLook, client, dialog, page, region, replies, see, setUp, stalled, visit } from './console.js';

setUp();

const toItems = (...prompts) => prompts.map((prompt, n) => ({ key: `R-${n}`, prompt }));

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
  await see(/^ended1 failed/, page.locator('header'));
  await checkLook('batch');
  await page.getByLabel('Find in the results').fill('billing');
  await page.reload();
  const results = page.getByRole('region', { name: 'results' });
  await results.waitFor();
  expect(await results.getByRole('link').allInnerTexts()).toEqual(['T-1', 'T-3', 'T-5', 'T-7']);
  const [download] = await Promise.all([page.waitForEvent('download'), button('All as CSV').click()]);
  expect(readFileSync(await download.path(), 'utf8')).toMatch(/T-2.*shipping/);

  replies.set('Sort ticket 1', sort('fraud'));
  replies.set('Sort ticket 2', [apiError(400, 'invalid_request_error', 'The prompt is broken.')]);
  await button('Dry fork').click();
  await dialog().getByRole('spinbutton').fill('3');
  await button('Fork', dialog()).click();
  await see('1 stayed the same and 2 changed');
  expect(await page.getByRole('region', { name: 'changes' }).innerText()).toMatch(/T-1[^]*billing[^]*fraud/);
  await see('The prompt is broken.', region('changes').locator('.cell.failed'));
  await see('Dry fork of tickets');
  await checkLook('diff');
  await button('Run the rest').click();
  await button('Run').click();
  await see('Of 8 rows in both');
  await visit('#/runs/tickets');
  await region('forks').getByRole('link').waitFor();
});

test('a typed batch shows its errors and unknown outcomes, and is searched by value and by cause', async () => {
  const answer = [text('{"queue":"billing","urgency":2}')];
  replies.set('Track it.', [[toolCall('track')], answer]);
  replies.set('Wire it.', [[toolCall('wire')], answer]);
  replies.set('Garble it.', [apiError(400, 'invalid_request_error', 'It is unreadable.')]);
  const batch = await client.startBatch('sorter', toItems('Track it.', 'Wire it.', 'Garble it.'), { id: 'typed' });
  await batch.wait();
  await visit('#/runs/typed');
  await see('The carrier has no such parcel.', region('failures'));
  await see('Outcome unknown in 1 row');
  await see('BadRequest', region('results').locator('[colspan="2"]'));
  await checkLook('typed');
  const rows = () => region('results').getByRole('link').allInnerTexts();
  await page.getByLabel('Find in the results').fill('urgency');
  await see('No row matches');
  await page.getByLabel('Find in the results').fill('badrequest');
  await until(async () => String(await rows()) === 'R-2');
  await button('Show only those rows').click();
  await until(async () => String(await rows()) === 'R-1');
  await visit('#/runs?kind=batch&find=typed');
  await see(/^ended1 failedoutcome unknown$/, region('runs'));
});

test('rows and failures follow a resume that happened while the tab was hidden', async () => {
  replies.set('Try it.', [apiError(400, 'invalid_request_error', 'Not today.')]);
  const batch = await client.startBatch('support', toItems('Try it.'), { id: 'again' });
  await batch.wait();
  await page.clock.setFixedTime(Date.now() + 3_600_000);
  await visit('#/runs/again');
  await see('Not today.', region('failures'));
  await see('Not today.', region('results'));
  const setHidden = (value) =>
    page.evaluate((hidden) => {
      Object.defineProperty(document, 'hidden', { value: hidden, configurable: true });
      document.dispatchEvent(new Event('visibilitychange'));
    }, value);
  await setHidden(true);
  replies.delete('Try it.');
  await batch.resume();
  await batch.wait();
  await until(async () => (await batch.triage()).failures.length === 0);
  await setHidden(false);
  await see('That is done.', region('results'));
  await region('failures').waitFor({ state: 'detached' });
});

test('a fork shows each change in a long answer, and does not count a row that still runs', async () => {
  const letter = (day, sum) => [
    [text(`It ships on ${day}. ${'Thank you for waiting. '.repeat(30)}You get ${sum} back.`)],
  ];
  replies.set('Write.', letter('Monday', 20));
  const batch = await client.startBatch('support', toItems('Write.', 'Think.'), { id: 'letters' });
  await batch.wait();
  replies.set('Write.', letter('Friday', 35));
  replies.set('Think.', [stalled('Hm.')]);
  const fork = await batch.fork({ id: 'letters-2', dry: true });
  await until(async () => {
    const { changed } = await batch.diff(fork);
    return changed.length === 2 && changed[0].answer;
  });
  await visit('#/runs/letters-2');
  await see('1 changed. Not finished on one side: 1.');
  expect(await region('changes').locator('mark').allInnerTexts()).toEqual(['Monday', '20', 'Friday', '35']);
  await checkLook('words');
  await fork.cancel();
});

test('a batch at its limit offers a button that goes on with it', async () => {
  const batch = await client.startBatch('support', toItems('One.', 'Two.'), {
    id: 'short',
    concurrency: 1,
    budget: { usd: 1e-6 },
  });
  await batch.wait();
  await visit('#/runs/short');
  await button('Raise the limit').click();
  await dialog().getByLabel('dollars').fill('5');
  await button('Resume', dialog()).click();
  await until(async () => (await batch.progress()).counts.completed === 2);
});
