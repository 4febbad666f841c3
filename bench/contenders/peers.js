// Installs and starts the programs in ../peers, which have dependencies of their own.
import { execFileSync } from 'node:child_process';
import { copyFileSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import which from 'which';
import { startPostgres } from './postgres.js';

const PEERS = fileURLToPath(new URL('../peers/', import.meta.url));
const TASK_QUEUE = 'ai-sdk';

/** The peers that the measures with a slow or a limited model include, by their names in the table. */
export const choosePeers = (lab) =>
  lab.peers ? Object.entries({ '`@temporalio/ai-sdk`': startAiSdk, LangGraph: startLangGraph }) : [];

export async function startAiSdk(lab, { client, env }) {
  install();
  await fork(lab, 'ai-sdk', { node: node22(), env: { ...env, TASK_QUEUE } });
  const execute = ({ id, prompt }) =>
    client.temporal.workflow.execute('agent', { workflowId: id, taskQueue: TASK_QUEUE, args: [prompt] });
  return { run: (jobs) => Promise.all(jobs.map(execute)) };
}

export async function startLangGraph(lab) {
  install();
  return wrapEngine(await fork(lab, 'langgraph'));
}

export async function startDbos(lab) {
  install();
  return wrapEngine(await fork(lab, 'dbos', { env: { DATABASE_URL: await startPostgres(lab) } }));
}

const fork = (lab, name, options) => lab.fork(new URL(`../peers/${name}-main.js`, import.meta.url), options);

const wrapEngine = (call) => ({ run: (jobs) => call('run', jobs), storedBytes: (job) => call('storedBytes', job) });

/** Standard output is kept for the table. */
const runAloud = (program, args) => execFileSync(program, args, { cwd: PEERS, stdio: ['ignore', 2, 2] });

function install() {
  const lock = join(PEERS, 'package-lock.json');
  // SQLite's addon is built for one version of Node.
  const installed = join(PEERS, 'node_modules', `.installed-for-${process.versions.modules}`);
  if (existsSync(installed) && readFileSync(installed).equals(readFileSync(lock))) return;
  console.error(`Installing the peers into ${PEERS}. This happens once.`);
  runAloud('npm', ['ci', '--no-audit', '--no-fund', '--loglevel=error']);
  copyFileSync(lock, installed);
}

function node22() {
  if (Number.parseInt(process.versions.node) >= 22) return process.execPath;
  const prefix = join(PEERS, 'node_modules', '.node-22');
  const node = join(prefix, 'bin', 'node');
  if (existsSync(node)) return node;
  if (!which.sync('micromamba', { nothrow: true })) {
    throw new Error('@temporalio/ai-sdk needs Node 22. Run the benchmark on it, or put micromamba on PATH.');
  }
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  runAloud('micromamba', ['create', '--yes', '--quiet', '--prefix', prefix, ...channel, 'nodejs=22']);
  return node;
}
