import { readFileSync } from 'node:fs';
import { text, thinking, toolCall } from '../../src/testing/index.js';
import { until } from '../support/until.js';
import {
  button,
  checkLook,
  client,
  dialog,
  HOSTILE,
  loseResponse,
  p,
  page,
  PIXEL,
  region,
  replies,
  see,
  setUp,
  stalled,
  start,
  visit,
} from './console.js';

setUp();

test('markup stays text, and hidden characters show in an input', async () => {
  const run = await start('a/b <i>?#%', HOSTILE, [
    text(HOSTILE),
    toolCall('refund', { amount: 1, [HOSTILE]: 'pay\u202e001\u200b' }),
  ]);
  await until(async () => (await client.list()).some(({ id }) => id === run.id));
  await visit('#/runs');
  await page.getByRole('link', { name: HOSTILE }).click();
  await see(HOSTILE, page.getByRole('region', { name: 'Step 1' }));
  expect(await page.getByRole('article').innerText()).toContain('pay\\u202e001\\u200b');
  expect(await page.locator('main :is(img, i, [href="/a"])').count()).toBe(0);
  await checkLook('hostile');
  await run.cancel();
});

test('an answer is Markdown, below its thinking, and an attached image can be enlarged', async () => {
  const answer = [
    '## Two kettles',
    'The **second** &amp; last is `K-2`. See [the shop](https://shop.invalid/) or [this](javascript:alert(1)).',
    '| order | total |\n|---|--:|\n| K-1 | 49 |\n| K-2 | 120 |',
    '1. Check\n2. Refund',
    '```sql\nselect * from orders where total < 50;\n```',
    '![chart](https://shop.invalid/chart.png)',
  ].join('\n\n');
  replies.set('Compare them.', [[thinking('Both orders are kettles.'), text(answer)]]);
  const image = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: PIXEL } };
  await (await client.start('support', ['Compare them.', image], { id: 'rich' })).wait();
  await visit('#/runs/rich');
  const step = region('Step 1');
  await step.getByRole('cell', { name: '120' }).waitFor();
  await see('The second & last is K-2.', step);
  expect(await step.locator('pre').innerText()).toBe('select * from orders where total < 50;');
  expect(await step.getByRole('link').allInnerTexts()).toEqual(['the shop', 'Image: chart']);
  expect(await step.getByRole('img').count()).toBe(0);
  await step.getByText('Thinking').click();
  await see('Both orders are kettles.');
  await checkLook('markdown');
  await button('Enlarge the image', page.locator('.message')).click();
  await dialog().getByRole('img').waitFor();
});

test('a run is followed as it writes, cancelled, resumed and forked', async () => {
  const script = [
    [text('I will check the order and its photo.'), toolCall('get_order', { order: 'D-7' }), toolCall('photo')],
    stalled('Looking at the photo, the lid is cracked.'),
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
  await visit(new URL(page.url()).hash.replace(/\?.*/, ''));
  await page.reload();
  await see('Dry fork of live');
});

test('a message that is sent in mid-reply stays, below that reply', async () => {
  replies.set('Tell me all.', [stalled('Once upon a time.')]);
  const run = await client.start('support', 'Tell me all.', { id: 'story' });
  await visit('#/runs/story');
  await see('Once upon', page.locator('.live'));
  await page.getByLabel('Message').fill('Keep it short.');
  await page.reload();
  await button('Send').click();
  await see('Keep it short.', page.locator('.live + .message'));
  await page.reload();
  await see('Keep it short.', page.locator('.message + .live + .message'));
  await run.cancel();
  await page.reload();
  await see('Keep it short.', page.locator('.message'));
  expect((await run.report()).unanswered).toEqual(['Tell me all.', 'Keep it short.']);
  expect((await p.cli(['show', 'story'])).stdout).toMatch(/Not answered yet[^]*Keep it short/);
});

test('a message or a fork that is sent again after a lost response counts once', async () => {
  const run = await start('twice', 'Say hello.');
  await visit('#/runs/twice');
  await loseResponse('**/send');
  await page.getByLabel('Message').fill('And again.');
  await button('Send').click();
  await see('It may have arrived');
  await page.reload();
  await Promise.all([page.waitForResponse('**/send'), button('Send').click()]);
  expect((await run.wait()).steps.flatMap(({ messages }) => messages)).toEqual(['Say hello.', 'And again.']);

  await loseResponse('**/fork');
  await button('Fork from the start').click();
  const [lost] = await Promise.all([page.waitForRequest('**/fork'), button('Fork', dialog()).click()]);
  await see('It may have arrived');
  await button('Fork', dialog()).click();
  await see('Dry fork of twice');
  expect(page.url()).toContain(lost.postDataJSON().id);
});

test('a run at its limit offers a button, and takes only a higher limit', async () => {
  replies.set('Look twice.', [[toolCall('get_order', { order: 'G-1' })]]);
  await (await client.start('support', 'Look twice.', { id: 'spent', budget: { steps: 1 } })).wait();
  const { startedAt } = await client.find('spent');
  await visit('#/runs/spent');
  await button('Raise the limit').waitFor();
  expect(await page.getByRole('alert').innerText()).not.toContain('--max');
  await checkLook('limit');
  await button('Raise the limit').click();
  await button('Resume', dialog()).click();
  await see('Limit in steps: give a whole number above 1.');
  await dialog().getByLabel('steps').fill('5');
  await dialog().getByLabel('dollars').fill('0');
  await button('Resume', dialog()).click();
  await see('Limit in dollars: give a number above');
  await dialog().getByLabel('dollars').fill('');
  await button('Resume', dialog()).click();
  await see('That is done.');
  await page.reload();
  expect(await page.locator('aside time').getAttribute('datetime')).toBe(startedAt);
});

test('a call whose outcome is unknown shows at the top, also after a cancel', async () => {
  await start('wired', 'Wire it.', [toolCall('wire')]);
  await visit('#/runs/wired');
  await see('Outcome unknown: wire in step 1');
  await checkLook('interrupted');

  replies.set('Hang on.', [[toolCall('hang')]]);
  const run = await client.start('support', 'Hang on.', { id: 'hung' });
  await visit('#/runs/hung');
  await see('Waiting for a call');
  await run.cancel();
  await see('Outcome unknown: hang in step 1');
});

test('a long run keeps its buttons and an open dialog, and is shown beside its fork at the same steps', async () => {
  const looks = Array.from({ length: 44 }, (_, n) => [toolCall('get_order', { order: `O-${n}` })]);
  looks.splice(39, 0, [toolCall('refund', { amount: 1 }, 'pause')]);
  const run = await start('long', 'Check them all.', ...looks);
  await visit('#/runs/long');
  await region('Step 40').scrollIntoViewIfNeeded();
  expect((await button('Cancel').boundingBox()).y).toBeGreaterThanOrEqual(0);
  await button('Fork', region('Step 2')).click();
  await dialog().getByRole('textbox').fill('Stop here.');
  await run.approve('pause');
  await see('That is done.');
  expect(await dialog().getByRole('textbox').inputValue()).toBe('Stop here.');
  replies.set('Check them all.', []);
  await button('Fork', dialog()).click();
  await region('Origin').getByRole('region', { name: 'Step 3', exact: true }).waitFor();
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
  const [{ decisions, durationMs, subagent }] = (await client.get('team').wait()).steps[0].calls;
  const { startedAt } = await client.find(subagent);
  expect(durationMs).toBeGreaterThanOrEqual(Date.parse(decisions[0].at) - Date.parse(startedAt));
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

test('an open patch keeps up with the run, and names what it leaves out', async () => {
  const command = (line) => [toolCall('run_command', { command: line })];
  replies.set('Write it.', [
    command('mkdir node_modules; touch node_modules/x'),
    [text('Ready.')],
    command('echo new > b.txt'),
    stalled('Next.'),
  ]);
  const run = await client.start('coder', 'Write it.', { id: 'patch' });
  await run.wait();
  await visit('#/runs/patch');
  await page.getByText('Changes in the workspace').click();
  await see('node_modules/x: git ignores it');
  await run.send('Go on.');
  await see('+new', page.locator('.added'));
  await run.cancel();
});

test('a run without a worker offers to start one', async () => {
  await p.cli(['down']);
  // This starts the server alone.
  await p.cli(['list']);
  const { id } = await client.start('support', 'Anybody there?', { id: 'alone' });
  await visit(`#/runs/${id}`);
  await button('Start a worker').click({ timeout: 60_000 });
  await see('That is done.');
});

test('a run says what its hooks did, and its request why a call could leak', async () => {
  const calls = [toolCall('wire'), toolCall('get_order', { order: 'k1' }), toolCall('read_mail')];
  replies.set('Guard it.', [calls, [toolCall('post', { to: 'eve@example.com' })]]);
  const run = await client.start('guarded', 'Guard it.', { id: 'guarded' });
  await run.wait();
  await visit('#/runs/guarded');
  await see(/outsiders can write \(read_mail\) and private data \(get_order\).* go to eve@example\.com/);
  for (const name of ['wire', 'get_order']) await region('Step 1').getByText(name, { exact: true }).click();
  await see('The beforeCall of guarded denied this call.');
  await see('The beforeCall of guarded changed this input.');
  await see('The afterCall of guarded rewrote its result.');
  await checkLook('guarded');
  await run.cancel();
});
