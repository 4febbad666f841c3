// This is the embedded worker's process. The supervisor tells it when to load, serve and drain.
import { readdirSync } from 'node:fs';
import { Client } from '@temporalio/client';
import { NativeConnection, type Worker } from '@temporalio/worker';
import { built } from '../../common/dist.js';
import { stampFiles } from '../../embedded/supervisor/freshness.js';
import { type FromWorker, toSent, type ToWorker } from '../../embedded/protocol.js';
import { hasCredentials, missingCredentials, usesDefaultClient } from '../../settings/credentials.js';
import { settingsFrom } from '../../settings/settings.js';
import { createWorker } from '../../worker.js';
import { watchImports } from '../config/import-config.js';
import { keyProblems } from './key-check.js';
import { takeOverProcess } from './process.js';
import { releaseActivities } from './recovery.js';
import { loadServedAgents, reviewConfigs, type ServedAgents } from './served-agents.js';

type Request<Type> = Extract<ToWorker, { type: Type }>;

const ONLY_WORKER = {
  // No other worker could take a task that waits, and a dead one's runs are released. Giving up only causes a replay.
  stickyQueueScheduleToStartTimeout: '4s',
  // While a tool blocks this worker, each of its polls for new runs swallows a task that its stand-in could take.
  nonStickyToStickyPollRatio: 0.05,
} as const;

const settings = settingsFrom({ ...process.env }, { home: process.argv[2] });
const logger = takeOverProcess();
const send = process.send?.bind(process);
// Libraries that tools use take `process.send` as a sign that they run under a process manager of their own.
delete process.send;
let worker: Worker | undefined;

function report(message: FromWorker): void {
  if (process.connected) send?.(message);
}

function onRequest<Type extends ToWorker['type']>(type: Type, handle: (request: Request<Type>) => void): void {
  process.on('message', (request: ToWorker) => request.type === type && handle(request as Request<Type>));
}

const nextRequest = <Type extends ToWorker['type']>(type: Type) =>
  new Promise<Request<Type>>((handle) => onRequest(type, handle));

async function load({ config, earlier }: Request<'load'>): Promise<ServedAgents> {
  const reportFiles = (files: string[]) => report({ type: 'files', stamps: stampFiles(files) });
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

async function serve({ address, identity }: Request<'serve'>, { agents, configs }: ServedAgents): Promise<void> {
  // On loopback, compression only costs time.
  const connection = await NativeConnection.connect({ address, grpcCompression: { codec: 'none' } });
  const client = new Client({ connection });
  const [keyProblem] = (await keyProblems(client, settings)).problems;
  if (keyProblem) throw keyProblem;
  const review = await reviewConfigs(configs, (names) => hasOpenRuns(client, names));
  onRequest('recover', (dead) => {
    releaseActivities(dead.identity, client).catch((error: unknown) =>
      logger.warn('Recovery is left to timeouts', { error }),
    );
  });
  worker = await createWorker({ agents, settings, connection, identity, ...ONLY_WORKER });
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

onRequest('drain', drain);
process.on('SIGTERM', drain);
// Nobody could replace a worker whose supervisor is gone, and it would run outdated code for ever.
process.on('disconnect', drain);

try {
  const served = await load(await nextRequest('load'));
  await serve(await nextRequest('serve'), served);
  process.exit();
} catch (error) {
  if (worker) logger.error('The worker failed', { error });
  if (worker || !process.connected) process.exit(1);
  // The supervisor ends this process once it has read why.
  report({ type: 'failed', error: toSent(error) });
}
