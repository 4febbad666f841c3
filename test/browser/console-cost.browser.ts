import { text } from '../../src/testing/index.js';
import { until } from '../support/until.js';
import { checkLook, client, HOSTILE, page, region, replies, see, setUp, visit } from './console.js';

setUp();

test('the cost is plotted by day, and grouped by a label', async () => {
  await visit('#/cost');
  await see('Nothing was spent');
  replies.set('Add it up', [{ content: [text('Done.')], usage: { input_tokens: 0, output_tokens: 25_000 } }]);
  for (const labels of [{ tenant: 'acme' }, { tenant: 'acme' }, { tenant: HOSTILE }, {}]) {
    await (await client.start('support', 'Add it up', { labels })).wait();
  }
  await until(async () => (await client.cost()).usd === 1);
  await page.reload();
  await page.getByRole('img', { name: /\$1.00 in all/ }).waitFor();
  await see('support', region('costs'));
  await page.getByLabel('Group').selectOption('label');
  await see('$0.50', region('costs').getByRole('row', { name: /acme/ }));
  await see(HOSTILE, region('costs'));
  await see('(none)', region('costs'));
  await checkLook('cost');
  await page.getByLabel('Label').fill('no label');
  await page.keyboard.press('Enter');
  await see('label:NAME');
});
