import { toolCall } from '../../src/testing/index.js';
import { checkLook, link, p, page, replies, see, serve, setUp } from './console.js';

setUp();

test('it needs the right token, which leaves the address and outlasts a reload and an old link', async () => {
  await page.goto(new URL('#/', link).href);
  await see('The console needs its token');
  await page.goto(new URL('#token=wrong', link).href);
  await see('This token is wrong');
  await page.goto(link);
  await page.reload();
  await see('Nothing waits for you');
  expect(page.url()).not.toContain('token');
  await checkLook('empty');
  await page.goto(new URL('#/runs/missing?token=old', link).href);
  await see('No run or batch has this id');
  await page.reload();
  await see('No run or batch has this id');
});

test('the inbox warns of requests that it has no key for', async () => {
  await p.cli(['down']);
  const env = { LONGHAUL_ENCRYPTION_KEY: Buffer.alloc(32, 1).toString('base64') };
  replies.set('Refund it.', [[toolCall('refund', { amount: 5 })]]);
  await p.cli(['run', 'Refund it.', '--detach'], env);
  await page.goto(await serve());
  await see('The console cannot read 1 waiting run');
  await see('LONGHAUL_ENCRYPTION_KEY is not set');
  expect(await page.locator('main').innerText()).not.toContain('Nothing waits');
  await checkLook('no-key');
});
