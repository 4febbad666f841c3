// npm run record-histories NAME.... A history that stops replaying means runs in flight would stop too: record it
// again only if no release could have written it.
import { writeFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { historyToJSON } from '@temporalio/common/proto-utils';
import returns from '../../examples/regression/agent.js';
import { poolOf } from '../../src/log/pool.js';
import { sequence, text, toolCall } from '../../src/testing/index.js';
import { startStack } from '../support/stack.js';
import { agents, scenarios } from './scenarios.js';

const MAX_PLAIN_BYTES = 200_000;
const EXAMPLE = 'late-return';

const order = { id: 'A-1042', cents: 4900, daysSinceDelivery: 41 };
const withoutShop = returns.tools.map((tool) => (tool.name === 'get_order' ? { ...tool, run: () => order } : tool));
const s = await startStack([...agents, { ...returns, tools: withoutShop }], { worker: { identity: 'worker' } });

/** Without what tells of this machine: the client's identity and the paths in stack traces. */
const anonymise = (json) =>
  json.replaceAll(s.temporal.options.identity, 'client').replace(/"stackTrace":"(\\.|[^"\\])*"/g, '"stackTrace":""');

async function exportOf(id) {
  let json = '';
  for await (const line of s.client.get(id).export()) json += line;
  return anonymise(json);
}

/** An export leaves out a job's pool and its message batches, so they get a file of their own. */
async function recordPool(name) {
  const saved = [];
  const listed = s.temporal.workflow.list({ query: `WorkflowId STARTS_WITH '${poolOf(name)}'` });
  for await (const { workflowId, history } of listed.intoHistories())
    saved.push({ workflowId, history: JSON.parse(historyToJSON(history)) });
  if (saved.length > 0) writeFileSync(new URL(`${name}-pool.json`, import.meta.url), anonymise(JSON.stringify(saved)));
}

async function recordScenario(name) {
  const json = await exportOf(await scenarios[name].play(s, name));
  const [file, body] = json.length > MAX_PLAIN_BYTES ? [`${name}.json.gz`, gzipSync(json)] : [`${name}.json`, json];
  writeFileSync(new URL(file, import.meta.url), body);
  await recordPool(name);
}

async function recordExample() {
  const script = sequence(
    [toolCall('get_order', { id: order.id }, 'call_1')],
    [toolCall('refund_due', { cents: order.cents, daysSinceDelivery: order.daysSinceDelivery }, 'call_2')],
    [text('The order arrived more than 30 days ago, so you get half back: $24.50.')],
  );
  const prompt = `What do I get back if I return order ${order.id}?`;
  await (await s.start(script, { agent: returns.name, id: EXAMPLE, prompt })).wait();
  writeFileSync(new URL(`../../examples/regression/${EXAMPLE}.json`, import.meta.url), await exportOf(EXAMPLE));
}

try {
  const known = [...Object.keys(scenarios), EXAMPLE];
  for (const name of process.argv.slice(2)) {
    if (!known.includes(name)) throw new Error(`There is no scenario ${name}. Name one of: ${known.join(', ')}`);
    await (name === EXAMPLE ? recordExample() : recordScenario(name));
    console.log(`Recorded ${name}`);
  }
} finally {
  await s.close();
}
