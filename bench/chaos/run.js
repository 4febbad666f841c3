// Kills workers and the server at seeded random moments under a load of runs with side effects, then audits them.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { text, textOf, thinking, toolCall } from '../../dist/testing/index.js';
import { startCluster } from '../../test/support/cluster.js';
import { audit } from './audit.js';
import { DeadlineJobs } from './deadline.js';
import { appendCommand, auditWorkspaces, prepareWorkspaces } from './workspaces.js';

const { values } = parseArgs({
  options: {
    seed: { type: 'string', default: '1' },
    runs: { type: 'string', default: '50' },
    kills: { type: 'string', default: '100' },
    'default-server': { type: 'boolean', default: false },
  },
});
/** A step in a message batch takes seconds, so the runs of a job with a deadline are short. */
const countSteps = (id) => (isInJob(id) ? 1 : 6);
const isInJob = (id) => id.includes('/');
const hasWorkspace = (id) => id.startsWith('coder');
const GIVE_UP_MS = 300_000;
/** With this much text and this pause after each event, a reply streams for about a second. */
const NARRATION = 'Let me see what comes next. '.repeat(8);
const EVENT_MS = 35;

/** In [0, 1), fixed by the seed and the label. */
const random = (label) => createHash('sha256').update(`${values.seed} ${label}`).digest().readUInt32BE() / 2 ** 32;

const workspaces = await prepareWorkspaces();
const cluster = await startCluster({
  tuned: !values['default-server'],
  keepRequests: 1,
  config: fileURLToPath(new URL('agents.js', import.meta.url)),
  settings: workspaces,
});
process.once('SIGINT', () => void cluster.close().then(() => process.exit(130)));
const ids = [];
const jobs = new DeadlineJobs(cluster.client);
const kills = { worker: 0, server: 0, everything: 0 };
const latestStep = new Map();
let repeatedModelCalls = 0;
let cutOffModelCalls = 0;
const chaos = { isOver: false };

/** A step's calls begin only once its reply is stored. Until then a kill may lose the reply, even a whole one. */
const hasBegunCalls = (id, step) => readFileSync(cluster.env.EFFECTS_FILE).includes(`"${id} ${step} `);

cluster.model.batchMs = 1000;
cluster.model.play(async ({ messages }, _index, { batched }) => {
  const id = textOf(messages[0].content);
  const step = (messages.length + 1) / 2;
  const latest = latestStep.get(id) ?? 0;
  if (step > latest) latestStep.set(id, step);
  else if (step < latest || hasBegunCalls(id, step)) repeatedModelCalls++;
  else cutOffModelCalls++;
  await sleep(200 * random(`${id} ${step}`));
  const reply = { delayMs: EVENT_MS, ...(isInJob(id) && { usage: jobs.bill(`${id} ${step}`, batched) }) };
  if (step > countSteps(id)) return { content: [thinking(NARRATION), text(`${id} is done`)], ...reply };
  const call = (name, n) =>
    toolCall(name, { tag: `${id} ${step} ${n}`, ms: Math.round(600 * random(`${id} ${step} ${n}`)) });
  const command = appendCommand(step, Math.round(2000 * random(`${id} ${step} command`)));
  const effect = hasWorkspace(id) ? toolCall('run_command', { command }) : call('charge', 1);
  return { content: [thinking(), text(NARRATION), call('look', 0), effect], ...reply };
});

/** Keeps one run going for as long as the kills last. */
async function lane(number) {
  const agent = workspaces && number % 3 === 2 ? 'coder' : 'cluster';
  for (let n = 0; !chaos.isOver; n++) {
    const id = `${agent}-${number}-${n}`;
    ids.push(id);
    let run;
    while (!(run = await cluster.client.start(agent, id, { id }).catch(() => undefined))) await sleep(200);
    await run.wait({ lastSteps: 0 });
  }
}

async function keepOneJob() {
  while (!chaos.isOver) await jobs.run();
}

async function killSomething(n) {
  const dice = random(`victim ${n}`);
  const victim = dice < 0.7 ? 'worker' : dice < 0.9 ? 'server' : 'everything';
  const workers = [...cluster.workers];
  const doomed = {
    worker: [workers[Math.floor(random(`which ${n}`) * workers.length)]],
    server: [],
    everything: workers,
  }[victim];
  await Promise.all([...doomed.map((worker) => cluster.kill(worker)), victim !== 'worker' && cluster.killServer()]);
  if (victim !== 'worker') await sleep(3000 * random(`outage ${n}`) ** 2).then(() => cluster.restartServer());
  kills[victim]++;
}

/** As an orchestrator would. A worker also exits by itself if it starts while the server is away. */
function keepTwoWorkers() {
  while (cluster.workers.size < 2) cluster.startWorker();
}

const keeper = setInterval(keepTwoWorkers, 100);
try {
  keepTwoWorkers();
  const began = performance.now();
  const runs = Array.from({ length: Number(values.runs) }, (_, number) => lane(number));
  const lanes = Promise.allSettled([...runs, keepOneJob(), keepOneJob()]);
  while (cluster.effects().length === 0) await sleep(100);
  for (let n = 0; n < Number(values.kills); n++) {
    await sleep(1000 + 5000 * random(`pause ${n}`));
    await killSomething(n);
  }
  chaos.isOver = true;
  await Promise.race([lanes, sleep(GIVE_UP_MS, undefined, { ref: false })]);
  const seconds = Math.round((performance.now() - began) / 1000);

  const { work, faults } = await audit(cluster, [...ids, ...jobs.runIds], countSteps);
  const bills = await jobs.audit();
  const files = await auditWorkspaces(cluster.client, ids.filter(hasWorkspace), countSteps);
  const mustBeZero = {
    ...faults,
    ...bills.faults,
    ...files.faults,
    repeatedModelCalls,
    requestsRefused: cluster.model.refusals.length,
  };
  console.log({ seed: values.seed, seconds, kills, ...work, ...bills.work, ...files.work, cutOffModelCalls });
  console.log(mustBeZero);
  process.exitCode = Object.values(mustBeZero).some(Boolean) ? 1 : 0;
} finally {
  clearInterval(keeper);
  await cluster.close();
}
