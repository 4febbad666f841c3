import { appendFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { defineAgent, defineTool } from 'longhaul';
import { approvalLink } from 'longhaul/http';
import { z } from 'zod';
import { client } from './model.js';

const { API_URL: url = '', LINK_SECRET: secret = '', OUTBOX: outbox = '' } = process.env;
const order = z.object({ order: z.string() });

const lookUpOrder = defineTool({
  name: 'look_up_order',
  description: "Get an order's item, total and state.",
  inputSchema: order,
  idempotent: true,
  run: () => 'A desk lamp for $48, delivered.',
});

const sendReplacement = defineTool({
  name: 'send_replacement',
  description: "Send an order's item again.",
  inputSchema: order,
  needsApproval: true,
  // Slow on purpose, so that there is time to press Stop.
  run: () => sleep(3000, 'Shipped.'),
});

const refund = defineTool({
  name: 'refund',
  description: 'Pay an order back.',
  inputSchema: order.extend({ usd: z.number() }),
  needsApproval: true,
  run: ({ usd }) => `Refunded $${usd}.`,
});

export default defineAgent({
  name: 'support',
  tools: [lookUpOrder, sendReplacement, refund],
  client,
  // An application would mail the link.
  async onApproval(request) {
    if (request.tool !== 'refund') return;
    const link = approvalLink(request, { url, secret, name: 'manager' });
    await appendFile(outbox, `To the manager: a refund waits for you at ${link}\n`, { mode: 0o600 });
  },
});
