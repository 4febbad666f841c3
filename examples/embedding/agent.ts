import { defineAgent, defineTool } from 'longhaul';
import { z } from 'zod';

const ORDERS = new Map([['A-17', { status: 'shipped', arrives: 'Friday' }]]);

const lookUpOrder = defineTool({
  name: 'look_up_order',
  description: 'Get the status of an order.',
  inputSchema: z.object({ id: z.string().describe('For example "A-17"') }),
  idempotent: true,
  run: ({ id }) => ORDERS.get(id) ?? `There is no order ${id}.`,
});

export const support = defineAgent({
  name: 'support',
  system: 'Answer customers in one sentence. Look an order up before you speak of it.',
  tools: [lookUpOrder],
});
