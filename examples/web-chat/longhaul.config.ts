import { defineAgent, defineTool } from 'longhaul';
import { z } from 'zod';
import { scriptedClient } from './model.js';

const order = z.object({ order: z.string() });

const lookUpOrder = defineTool({
  name: 'look_up_order',
  description: "Get an order's item, total and state.",
  inputSchema: order,
  idempotent: true,
  run: () => ({ item: 'desk lamp', usd: 48, state: 'delivered' }),
});

const refund = defineTool({
  name: 'refund',
  description: 'Pay an order back.',
  inputSchema: order.extend({ usd: z.number() }),
  needsApproval: true,
  run: ({ usd }) => `Refunded $${usd}.`,
});

export default defineAgent({ name: 'support', tools: [lookUpOrder, refund], client: await scriptedClient() });
