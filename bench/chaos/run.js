// Kills workers and the server at seeded random moments under a load of jobs with side effects, then audits them.
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { startCluster } from '../../test/support/cluster.js';
import { audit } from './audit.js';
import { gatherEvidence } from './evidence.js';
import { Killer } from './killer.js';
import { playModel } from './model.js';
import { Plan } from './plan.js';
import { User } from './user.js';
import { prepareWorkspaces } from './workspaces.js';

const { values } = parseArgs({
  options: {
    seed: { type: 'string', default: '1' },
    runs: { type: 'string', default: '50' },
    kills: { type: 'string', default: '100' },
    workers: { type: 'string', default: '2' },
    'pause-ms': { type: 'string', default: '3500' },
    'server-share': { type: 'string', default: '0.3' },
    'default-server': { type: 'boolean', default: false },
  },
});
const GIVE_UP_MS = 300_000;
const MAX_SHOWN = 10;

function readNumber(option) {
  if (Number(values[option]) >= 0) return Number(values[option]);
  throw new Error(`--${option} must be a number, 0 or more.`);
}

const [runs, kills, workers, pauseMs, serverShare] = ['runs', 'kills', 'workers', 'pause-ms', 'server-share'].map(
  readNumber,
);
const plan = new Plan(values.seed);
const workspaces = await prepareWorkspaces();
const cluster = await startCluster({
  tuned: !values['default-server'],
  keepRequests: 1,
  config: fileURLToPath(new URL('agents.js', import.meta.url)),
  settings: workspaces,
});
const bill = playModel(cluster, plan);
const user = new User(cluster.client, plan);
const killer = new Killer(cluster, plan, { workers, pauseMs, serverShare });
const chaos = { isOver: false };

function close() {
  killer.stop();
  return cluster.close();
}
process.once('SIGINT', () => void close().then(() => process.exit(130)));

/** Keeps one job going for as long as the kills last. A job with `-by-` in its name has a deadline. */
async function keep(kind, lane) {
  let n = 0;
  do await user[kind](`${lane}-${n++}`);
  while (!chaos.isOver);
}

/** A slow machine is no fault, so the time runs only while no job ends. Gives when it is up. */
async function awaitJobs() {
  let [open, giveUpAt] = [Infinity, Date.now() + GIVE_UP_MS];
  for (; user.open.size > 0 && Date.now() < giveUpAt; await sleep(200)) {
    if (user.open.size < open) [open, giveUpAt] = [user.open.size, Date.now() + GIVE_UP_MS];
  }
  return giveUpAt;
}

const nameLane = (n) => `${workspaces && n % 3 === 2 ? 'coder' : n % 6 === 1 ? 'run-by' : 'run'}-${n}`;

try {
  const began = Date.now();
  const seconds = () => Math.round((Date.now() - began) / 1000);
  void Promise.all([
    ...Array.from({ length: runs }, (_, n) => keep('run', nameLane(n))),
    ...['batch-0', 'batch-by-1', 'batch-by-2'].map((lane) => keep('batch', lane)),
  ]);
  for (let n = 1; n <= kills; n++) {
    await killer.kill(n);
    if (n % 50 === 0) console.error(`${n} kills in ${seconds()} s`);
  }
  chaos.isOver = true;
  const secondsOfKills = seconds();
  const giveUpAt = await awaitJobs();
  for (const [id, error] of user.open) console.error(`${id} has not ended.`, error ?? '');

  const { work, faults } = audit(await gatherEvidence(cluster, user, bill, giveUpAt), plan);
  const found = Object.entries(faults).filter(([, cases]) => cases.length > 0);
  for (const [kind, cases] of found) console.dir({ [kind]: cases.slice(0, MAX_SHOWN) }, { depth: 5 });
  const { workersKilledAtWork } = killer;
  const times = { seconds: seconds(), secondsOfKills };
  console.log({ seed: plan.seed, ...times, kills: killer.kills, workersKilledAtWork, ...user.work, ...work });
  console.log(Object.fromEntries(Object.entries(faults).map(([kind, cases]) => [kind, cases.length])));
  process.exitCode = found.length > 0 ? 1 : 0;
} finally {
  await close();
}
// The user still steers any job that has not ended.
process.exit();
