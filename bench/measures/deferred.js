import assert from 'node:assert/strict';
import { fileURLToPath } from 'node:url';
import { sequence, startScriptedModel, toolCall, toolResults } from '../../dist/testing/index.js';
import { nameFor, NEEDS } from '../contenders/catalogue.js';
import { COMMAND } from '../harness/command.js';
import { atMost, figure, ratioRow } from '../harness/table.js';
import { startTemporal } from '../harness/temporal.js';

const CONFIG = fileURLToPath(new URL('../contenders/catalogue.js', import.meta.url));
const CHARS_PER_TOKEN = 4;
const USED = [7, 123, 251, 384, 490].map((index) => NEEDS[index]);

const listFound = (request) =>
  toolResults(request).flatMap(({ content }) => (Array.isArray(content) ? content.map((part) => part.tool_name) : []));

/** What the model reads: each definition that is not deferred, and a deferred one for each reference to it. */
function countDefinitions(request) {
  const found = listFound(request).map((name) => request.tools.find((tool) => tool.name === name));
  return JSON.stringify([...request.tools.filter((tool) => !tool.defer_loading), ...found]).length / CHARS_PER_TOKEN;
}

export async function deferred(lab) {
  const model = await startScriptedModel(sequence());
  lab.defer(() => model.close());
  const { client, env } = await startTemporal(lab);
  lab.spawnNode('longhaul', [COMMAND, 'worker', '--config', CONFIG], {
    env: { ...env, ANTHROPIC_BASE_URL: model.url },
  });

  async function run(agent, callsFor) {
    model.play(sequence(...USED.flatMap(callsFor).map((call) => [call])));
    const { status, steps } = await (await client.start(agent, 'Do five things.')).wait();
    assert(status === 'completed' && !steps.some(({ calls }) => calls.some(({ isError }) => isError)), 'A run failed.');
    return model.requests;
  }
  const use = (need) => toolCall(nameFor(need), { id: '1' });
  const search = ({ area, thing, verb }) => toolCall('search_tools', { query: `${verb} ${area} ${thing}` });
  const loaded = (await run('loaded', use)).map(countDefinitions);
  const requests = await run('deferred', (need) => [search(need), use(need)]);
  const found = listFound(requests.at(-1));
  assert(
    USED.every((need) => found.includes(nameFor(need))),
    'A search missed its tool.',
  );

  const ours = requests.map(countDefinitions);
  const row = (measure, pick) =>
    ratioRow(measure, figure(pick(ours), 'tokens'), 'all loaded', figure(pick(loaded), 'tokens'), atMost(0.1));
  return [
    row('definitions of 500 deferred tools: the first request', (counts) => counts[0]),
    row('the same: after five searches', (counts) => counts.at(-1)),
    row('the same: all requests of the run', (counts) => counts.reduce((sum, count) => sum + count)),
  ];
}
