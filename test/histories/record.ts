// npm run record-histories -- NAME.... A name is a scenario, RELEASE/JOB, or RELEASE for each job that it lacks.
// A history that stops replaying means that runs in flight would stop too, so none is ever written over.
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { dirname } from 'node:path';
import { gzipSync } from 'node:zlib';
import { historyToJSON } from '@temporalio/common/proto-utils';
import returns from '../../examples/regression/agent.js';
import { getConverter } from '../../src/history/live.js';
import { inlineStored } from '../../src/history/payloads/decode.js';
import { sequence, text, toolCall } from '../../src/testing/index.js';
import { startStack, until } from '../support/stack.js';
import { RELEASES } from '../upgrade/releases.js';
import { agents as jobAgents, jobs, script } from './jobs.js';
import { FOLDER, mapPayloads } from './saved.js';
import { agents, scenarios } from './scenarios.js';

const MAX_PLAIN_BYTES = 200_000;
const EXAMPLE = 'late-return';
/** These end by themselves, soon after their job. */
const SHORT_LIVED = ['agentEnded', 'agentLaunch', 'agentMessageBatch'];

const order = { id: 'A-1042', cents: 4900, daysSinceDelivery: 41 };
const withoutShop = returns.tools.map((tool) => (tool.name === 'get_order' ? { ...tool, run: () => order } : tool));

/** Plays on a new server. Gives the JSON without what tells of this machine: identities, paths and stack traces. */
async function record(play) {
  const served = [...agents, ...jobAgents, { ...returns, tools: withoutShop }];
  const s = await startStack(served, { worker: { identity: 'worker' } });
  const anonymise = (json) =>
    json
      .replaceAll(s.temporal.options.identity, 'client')
      .replace(new RegExp(`\\d+@${hostname()}`, 'g'), 'process')
      .replaceAll(s.home, 'home')
      .replace(/"(stack|stackTrace)":"(\\.|[^"\\])*"/g, '"$1":""');
  try {
    return mapPayloads(anonymise(await play(s)), anonymise);
  } finally {
    await s.close();
  }
}

function save(file, json) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, file.endsWith('.gz') ? gzipSync(json, { level: 9 }) : json, { flag: 'wx' });
  console.log(`Recorded ${file}`);
}

async function exportOf(s, id) {
  let json = '';
  for await (const line of s.client.get(id).export()) json += line;
  return json;
}

/** Every execution on the server, the latest first, and what this build reports of each run. */
async function readServer({ temporal, client }) {
  const listed = await until(async () => {
    const all = [];
    for await (const each of temporal.workflow.list()) all.push(each);
    return all.every(({ type, closeTime }) => closeTime || !SHORT_LIVED.includes(type)) && all;
  });
  const [executions, reports] = [[], {}];
  for (const { workflowId: id, runId, type } of listed.toSorted((a, b) => b.startTime - a.startTime)) {
    const { events } = await temporal.workflow.getHandle(id, runId).fetchHistory();
    await inlineStored(getConverter(temporal), events);
    executions.push({ id, runId, historyBytes: 0, ...JSON.parse(historyToJSON({ events })) });
    if (type === 'agentRun') reports[id] ??= { ...(await client.get(id).report()), historyBytes: undefined };
  }
  return JSON.stringify({ executions, reports });
}

async function recordJob(release, name) {
  const json = await record(async (s) => {
    s.model.play(script);
    await jobs[name](s);
    return readServer(s);
  });
  save(`${FOLDER}/${release}/${name}.json.gz`, json);
}

async function recordScenario(name) {
  const json = await record(async (s) => exportOf(s, await scenarios[name].play(s, name)));
  save(`${FOLDER}/${name}.json${json.length > MAX_PLAIN_BYTES ? '.gz' : ''}`, json);
}

async function recordExample() {
  const replies = sequence(
    [toolCall('get_order', { id: order.id }, 'call_1')],
    [toolCall('refund_due', { cents: order.cents, daysSinceDelivery: order.daysSinceDelivery }, 'call_2')],
    [text('The order arrived more than 30 days ago, so you get half back: $24.50.')],
  );
  const prompt = `What do I get back if I return order ${order.id}?`;
  const json = await record(async (s) => {
    await (await s.start(replies, { agent: returns.name, id: EXAMPLE, prompt })).wait();
    return exportOf(s, EXAMPLE);
  });
  save(`examples/regression/${EXAMPLE}.json`, json);
}

for (const name of process.argv.slice(2)) {
  const [, release, job] = /^(\d+\.\d+\.\d+)(?:\/(.+))?$/.exec(name) ?? [];
  if (release in RELEASES) throw new Error(`${release} is released, and this build is not it. Name the next release.`);
  if (name === EXAMPLE) await recordExample();
  else if (name in scenarios) await recordScenario(name);
  else if (job in jobs) await recordJob(release, job);
  else if (release && !job) {
    const missing = Object.keys(jobs).filter((each) => !existsSync(`${FOLDER}/${release}/${each}.json.gz`));
    for (const each of missing) await recordJob(release, each);
  } else {
    const known = [...Object.keys(scenarios), EXAMPLE, ...Object.keys(jobs).map((each) => `RELEASE/${each}`)];
    throw new Error(`There is no ${name} to record. Name a release, such as 1.0.0, or one of: ${known.join(', ')}`);
  }
}
