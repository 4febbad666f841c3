// The detached process that keeps a home's server and worker alive. It loads no Temporal SDK, to stay small and quick.
import { errorMessage } from '../common/errors.js';
import { type Environment, settingsFrom } from '../settings/settings.js';
import { type Answering, claimHome } from './channel.js';
import { LogFile } from './log-file.js';
import { killWorkersOf } from './orphans.js';
import type { EmbeddedStatus, WorkerAnswer, WorkerRequest } from './protocol.js';
import { ServerKeeper } from './server-keeper.js';
import { WorkerKeeper } from './worker-keeper.js';

const WORKER_GRACE_MS = 10_000;
/** Time for the last answers to leave. */
const LINGER_MS = 50;

const [home = '', binary = ''] = process.argv.slice(2);
const log = new LogFile(home);
const environment = (): Environment => workers.launch?.shell.env ?? process.env;
const server: ServerKeeper = new ServerKeeper(home, binary, log, () => settingsFrom(environment(), { home }));
const workers: WorkerKeeper = new WorkerKeeper(home, server, log);
let stopping: Promise<void> | undefined;
let cannotStart = false;

const status = (): EmbeddedStatus => ({
  supervisor: { pid: process.pid },
  server: server.status,
  worker: workers.status,
});

const supervisor: Answering = {
  status: async () => status(),
  server: () => unlessStopping(() => server.running().then(({ status, address }) => ({ ...status, direct: address }))),
  worker: (request) => unlessStopping(() => ensureWorker(request)),
  async down() {
    const before = status();
    await stop();
    return before;
  },
};

async function ensureWorker(request: WorkerRequest): Promise<WorkerAnswer> {
  const isFirst = !workers.launch;
  // A worker is no use while its server is down, and a server that cannot start has the better explanation.
  const [answer, { status }] = await Promise.all([workers.ensure(request), server.running()]);
  return isFirst && status.notice ? { ...answer, notices: [status.notice, ...answer.notices] } : answer;
}

async function unlessStopping<T>(work: () => Promise<T>): Promise<T | undefined> {
  if (stopping) return stopping.then(() => undefined);
  return work().finally(() => void (cannotStart && stop()));
}

function stop(): Promise<void> {
  return (stopping ??= (async () => {
    await workers.stop(WORKER_GRACE_MS);
    await killWorkersOf(home);
    await server.stop();
    log.write('supervisor', 'info', 'Stopped');
  })().finally(() => setTimeout(() => process.exit(), LINGER_MS)));
}

/** The children share this process group. A server that closed its database would delete its successor's files. */
function abandon(): void {
  process.kill(-process.pid, 'SIGKILL');
}

process.on('uncaughtException', (error) => log.write('supervisor', 'error', error.stack ?? errorMessage(error)));
for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => void stop());

const ownsHome = await claimHome(home, supervisor);
if (!ownsHome) process.exit();
setInterval(() => ownsHome() || abandon(), 500);
// A server that has never started needs a person. The waiting commands are told why, and the next may bring a remedy.
await server.running().catch(() => {
  cannotStart = true;
  setTimeout(() => void stop(), 500);
});
