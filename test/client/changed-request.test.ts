import { z } from 'zod';
import { defineAgent, defineTool } from '../../src/index.js';
import { sequence, text, toolCall } from '../../src/testing/index.js';
import { serveConsole } from '../../src/web/console/server.js';
import { startStack } from '../support/stack.js';

const paid = [];
const refund = defineTool({
  name: 'refund',
  description: 'Refunds.',
  inputSchema: z.object({ usd: z.number() }),
  needsApproval: true,
  run: ({ usd }) => paid.push(usd),
});

let s, served;
beforeAll(async () => {
  s = await startStack([defineAgent({ name: 'main', tools: [refund] })]);
  served = await serveConsole({ client: s.client, token: 'secret' });
});
afterAll(() => (served.close(), s.close()));

test('a decision counts only for the request as it was shown', async () => {
  s.model.play(sequence([toolCall('refund', { usd: 132 }, 'r')], [text('Done.')]));
  const run = await s.client.start('main', 'go');
  const [before] = (await s.settle(run, 'waiting')).approvals;
  for (const shown of [{ input: { usd: 50 } }, { ...before, problem: 'Too much.' }])
    await expect(run.approve('r', { shown })).rejects.toMatchObject({ code: 'Changed' });

  await run.send('stop, it is fraud');
  const post = (verb, shown) =>
    fetch(new URL(`/api/runs/${run.id}/${verb}`, served.url), {
      method: 'POST',
      headers: { authorization: 'Bearer secret', 'content-type': 'application/json' },
      body: JSON.stringify({ callId: 'r', shown }),
    });
  for (const verb of ['approve', 'reject']) {
    const response = await post(verb, before);
    expect([response.status, (await response.json()).error]).toEqual([
      409,
      { code: 'Changed', message: expect.stringContaining('a message has come') },
    ]);
  }
  expect(paid).toEqual([]);

  expect((await post('approve', (await run.report()).approvals[0])).status).toBe(200);
  await s.settle(run);
  expect(paid).toEqual([132]);
});
