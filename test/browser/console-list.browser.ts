import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { apiError } from '../../src/testing/index.js';
import { until } from '../support/until.js';
import { button, checkLook, client, p, page, replies, see, setUp, startRefund, visit } from './console.js';

setUp();

const rows = () => page.locator('tbody tr');
const untilRows = (count) => until(async () => (await rows().count()) === count);

test('a status changes under the pointer', async () => {
  const run = await startRefund('A-1');
  await visit('#/runs');
  await see('waiting', rows());
  await rows().hover();
  await run.approve('toolu_refund');
  await see('completed', rows());
});

test('the list is searched, filtered and paged both ways', async () => {
  replies.set('Sort ticket 6', [apiError(400, 'invalid_request_error', 'The ticket is unreadable.')]);
  const items = Array.from({ length: 51 }, (_, n) => ({ key: `T-${n}`, prompt: `Sort ticket ${n}` }));
  await (await client.startBatch('support', items, { id: 'tickets' })).wait();
  await until(async () => (await client.list({ batch: 'tickets', status: 'completed', limit: 60 })).length === 50);
  await visit('#/runs');
  await see('51 rows');
  await checkLook('list');
  await button('Older').click();
  await see('Order A-1');
  await button('Newer').click();
  await untilRows(50);

  for (const [find, found] of [
    ['MY MONEY', 'refund-A-1'],
    ['tickets/T-33', 'Sort ticket 33'],
  ]) {
    await page.getByLabel('Id or prompt').fill(find);
    await page.keyboard.press('Enter');
    await untilRows(1);
    await see(found, rows());
  }
  await page.getByLabel('Agent').fill('nobody');
  await page.getByRole('link', { name: 'Runs', exact: true }).click();
  await untilRows(50);
  expect(await page.getByLabel('Agent').inputValue()).toBe('');
  await page.getByLabel('Status').selectOption('failed');
  await page.reload();
  await see('Sort ticket 6');
  expect(await rows().count()).toBe(1);
});

test('a schedule has its zone and year, and no link to a run that never started', async () => {
  await client.addSchedule('yearly', { cron: '0 7 1 7 *', timeZone: 'Asia/Tokyo', prompt: 'Report on the year.' });
  p.write('rows.txt', 'one');
  await client.addSchedule('gone', { cron: '0 7 1 7 *', each: join(p.dir, 'rows.txt') });
  rmSync(join(p.dir, 'rows.txt'));
  await client.temporal.schedule.getHandle('gone').trigger();
  await until(async () => (await client.listSchedules()).length === 2);
  await until(async () => (await client.listSchedules()).some(({ latest }) => latest?.status === 'failed'));
  await visit('#/schedules');
  await see(/Jul 1, \d{4}, 7:00.AM GMT\+9Your time: Jun 30, \d{4}, 10:00.PM UTC/);
  await see('failed', rows());
  expect(await rows().getByRole('link').count()).toBe(0);
  await checkLook('schedules');
});
