import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { defineAgent, defineTool } from 'longhaul';
import { z } from 'zod';
import { client } from './model.js';

const order = z.object({ order: z.string() });

const lookUpOrder = defineTool({
  name: 'look_up_order',
  description: "Get an order's items and total.",
  inputSchema: order,
  idempotent: true,
  run: () => ({ item: 'standing desk', usd: 420 }),
});

const checkStock = defineTool({
  name: 'check_stock',
  description: "Check that an order's items are in stock.",
  inputSchema: order,
  idempotent: true,
  run: () => ({ inStock: true }),
});

const chargeCard = defineTool({
  name: 'charge_card',
  description: "Charge the customer's card for an order.",
  inputSchema: order.extend({ usd: z.number() }),
  async run({ order, usd }, { progress }) {
    appendFileSync('charges.txt', `${order} $${usd}\n`);
    progress('The money has moved. Waiting for the receipt.');
    await sleep(10_000);
    return 'Charged.';
  },
});

const listCharges = defineTool({
  name: 'list_charges',
  description: 'List the charges that the bank has on record.',
  inputSchema: z.object({}),
  idempotent: true,
  run: () => (existsSync('charges.txt') ? readFileSync('charges.txt', 'utf8') : 'None.'),
});

export default defineAgent({
  name: 'shop',
  tools: [lookUpOrder, checkStock, chargeCard, listCharges],
  client,
});
