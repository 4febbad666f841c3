import { setTimeout as sleep } from 'node:timers/promises';
import getPort from 'get-port';
import { openConnection } from '../../src/history/connection.js';

test('closing it between two tries fails the request, and throws nothing from a timer', async () => {
  const address = `127.0.0.1:${await getPort()}`;
  let refusals = 0;
  const connection = openConnection({ address }, { initialIntervalMs: () => (refusals++, 200) });
  const request = connection.workflowService.getSystemInfo({});
  while (refusals === 0) await sleep(5);
  await connection.close();
  await expect(request).rejects.toThrow(/connection was closed/);
});
