import { defineAgent, defineTool, ToolError } from 'longhaul';
import { z } from 'zod';

const getOrder = defineTool({
  name: 'get_order',
  description: 'Get an order from the shop.',
  inputSchema: z.object({ id: z.string() }),
  idempotent: true,
  async run({ id }, { signal }) {
    const response = await fetch(`${process.env.SHOP_URL}/orders/${encodeURIComponent(id)}`, { signal });
    if (!response.ok) throw new ToolError(`The shop answered ${response.status}.`);
    return response.json();
  },
});

export const refundDue = defineTool({
  name: 'refund_due',
  description: 'Work out what a customer gets back for a returned order, in cents.',
  inputSchema: z.object({ cents: z.int(), daysSinceDelivery: z.int() }),
  idempotent: true,
  run: ({ cents, daysSinceDelivery }) => ({ cents: daysSinceDelivery <= 30 ? cents : Math.round(cents / 2) }),
});

export default defineAgent({
  name: 'returns',
  system: 'You answer questions about returns. Never work out a refund yourself.',
  tools: [getOrder, refundDue],
});
