// The embedded worker's process, which does as the supervisor says.
import { readdirSync } from 'node:fs';
import { Client } from '@temporalio/client';
import { NativeConnection, type Worker } from '@temporalio/worker';
import { built } from '../../common/dist.js';
import { stampsOf } from '../../embedded/freshness.js';
import { type FromWorker, toSent, type ToWorker } from '../../embedded/protocol.js';
import { hasCredentials, missingCredentials, usesDefaultClient } from '../../settings/credentials.js';
import { settingsFrom } from '../../settings/settings.js';
import { createWorker } from '../../worker.js';
import { watchImports } from '../config/import-config.js';
import { keyProblems } from './key-check.js';
import { takeOverProcess } from './process.js';
import { releaseWorkOf } from './recovery.js';
import { loadServedAgents, reviewConfigs, type ServedAgents } from './served-agents.js';

type Order<Type> = Extract<ToWorker, { type: Type }>;

const settings = settingsFrom({ ...process.env }, { home: process.argv[2] });
const logger = takeOverProcess();
const send = process.send?.bind(process);
// Libraries that tools use take `process.send` as a sign that they run under a process manager of their own.
delete process.send;
let worker: Worker | undefined;

function report(message: FromWorker): void {
  if (process.connected) send?.(message);
}

function orders<Type extends ToWorker['type']>(type: Type, obey: (order: Order<Type>) => void): void {
  process.on('message', (order: ToWorker) => order.type === type && obey(order as Order<Type>));
}

const order = <Type extends ToWorker['type']>(type: Type) => new Promise<Order<Type>>((obey) => orders(type, obey));

async function load({ config, earlier }: Order<'load'>): Promise<ServedAgents> {
  const reportFiles = (files: string[]) => report({ type: 'files', stamps: stampsOf(files) });
  const build = readdirSync(built(), { recursive: true, encoding: 'utf8' }).filter((file) => file.endsWith('.js'));
  reportFiles(build.map((file) => built(file)));
  watchImports(reportFiles);
  const inherited = await hasCredentials(process.env);
  const served = await loadServedAgents(config, earlier);
  const needsCredentials = served.requested.some(usesDefaultClient);
  // A config may set the key itself as it loads, and then needs none from a command.
  if (needsCredentials && !(await hasCredentials(process.env))) throw missingCredentials();
  report({ type: 'loaded', needsCredentials: needsCredentials && inherited });
  return served;
}

async function serve({ address, identity }: Order<'serve'>, { agents, configs }: ServedAgents): Promise<void> {
  const connection = await NativeConnection.connect({ address });
  const client = new Client({ connection });
  const [keyProblem] = (await keyProblems(client, settings)).problems;
  if (keyProblem) throw keyProblem;
  const review = await reviewConfigs(configs, (names) => hasOpenRuns(client, names));
  orders('recover', (dead) => {
    releaseWorkOf(dead.identity, client).catch((error: unknown) =>
      logger.warn('Recovery is left to timeouts', { error }),
    );
  });
  worker = await createWorker({ agents, settings, connection, identity });
  const running = worker.run();
  report({ type: 'serving', agents: agents.map(({ name }) => name), ...review });
  await running;
}

async function hasOpenRuns(client: Client, agents: string[]): Promise<boolean> {
  if (agents.length === 0) return false;
  const names = agents.map((name) => JSON.stringify(name)).join(', ');
  return (await client.workflow.count(`ExecutionStatus = "Running" AND LonghaulAgent IN (${names})`)).count > 0;
}

function drain(): void {
  if (!worker) process.exit();
  if (worker.getState() === 'RUNNING') worker.shutdown();
  report({ type: 'draining' });
}

orders('drain', drain);
process.on('SIGTERM', drain);
// Nobody could replace a worker whose supervisor is gone, and new work would meet its code for ever.
process.on('disconnect', drain);

try {
  const served = await load(await order('load'));
  await serve(await order('serve'), served);
  process.exit();
} catch (error) {
  if (worker) logger.error('The worker failed', { error });
  if (worker || !process.connected) process.exit(1);
  // The supervisor ends this process once it has read why.
  report({ type: 'failed', error: toSent(error) });
}
