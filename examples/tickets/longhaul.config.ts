import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { defineAgent, defineTool, ToolError } from 'longhaul';
import { z } from 'zod';
import { client } from './model.js';

/** Stands in for a payment provider. */
const LEDGER = 'refunds.txt';

const order = z.object({ order: z.number().int() });

const refundsOf = (id: number) =>
  (existsSync(LEDGER) ? readFileSync(LEDGER, 'utf8') : '').split('\n').filter((line) => line.startsWith(`${id} `));

const lookUpOrder = defineTool({
  name: 'look_up_order',
  description: "Get an order's price, where it is, and whether it has been refunded.",
  inputSchema: order,
  idempotent: true,
  run({ order }) {
    if (order < 10_000) throw new ToolError(`There is no order ${order}.`);
    return { usd: 5 + ((order * 37) % 131), state: 'shipped', refunded: refundsOf(order).length > 0 };
  },
});

const refund = defineTool({
  name: 'refund',
  description: 'Pay an amount back to the customer.',
  inputSchema: order.extend({ usd: z.number().positive() }),
  needsApproval: ({ usd }) => usd > 100,
  run({ order, usd }) {
    appendFileSync(LEDGER, `${order} $${usd}\n`);
    return 'Refunded.';
  },
});

export default defineAgent({
  name: 'support',
  model: 'claude-haiku-5-5',
  escalate: [{ model: 'claude-sonnet-5-6' }],
  system: 'You sort and answer support tickets. Look the order up first. Refund what arrived broken.',
  tools: [lookUpOrder, refund],
  output: z.object({ team: z.enum(['shipping', 'billing', 'returns']), refunded: z.boolean(), reply: z.string() }),
  verify: ({ output }) => /\d/.test(output.reply) || 'Name the order in your reply.',
  // Without this line, the agent talks to Claude.
  client,
});
