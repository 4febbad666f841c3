import { defineAgent, defineTool, ToolError, z } from 'longhaul';
import { client } from './scripted-model.js';

const PRICES = new Map([
  [1042, 180],
  [1313, 25],
  [2001, 40],
]);

const lookUpOrder = defineTool({
  name: 'look_up_order',
  description: "Get an order's price and where it is.",
  inputSchema: z.object({ order: z.number() }),
  // It is safe to run again after a crash. Leave this out for a tool that sends, pays or writes.
  idempotent: true,
  run({ order }) {
    if (!PRICES.has(order)) throw new ToolError(`There is no order ${order}.`);
    return { usd: PRICES.get(order), state: 'delivered' };
  },
});

export default defineAgent({
  name: 'support',
  system: 'You help the customers of a shop. Look an order up first, and refund what arrived broken.',
  tools: [lookUpOrder],
  client,
});
