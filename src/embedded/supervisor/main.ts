// This detached process keeps a home's server and worker alive. It loads no Temporal SDK, to stay small and quick.
import { errorMessage } from '../../common/errors.js';
import { type Environment, settingsFrom } from '../../settings/settings.js';
import { type Handlers, claimHome } from './channel.js';
import { LogFile } from '../log-file.js';
import { killWorkers } from './orphans.js';
import type { EmbeddedStatus, WorkerAnswer, WorkerRequest } from '../protocol.js';
import { ServerKeeper } from './server-keeper.js';
import { WorkerKeeper } from './worker-keeper.js';

const WORKER_GRACE_MS = 10_000;
/** The process waits this long before it exits, so that its last answers are sent. */
const LINGER_MS = 50;

const [home = '', binary = ''] = process.argv.slice(2);
const log = new LogFile(home);
const environment = (): Environment => workers.launch?.shell.env ?? process.env;
const server: ServerKeeper = new ServerKeeper(home, binary, log, () => settingsFrom(environment(), { home }));
const workers: WorkerKeeper = new WorkerKeeper(home, server, log);
let stopping: Promise<void> | undefined;
let cannotStart = false;
let announceStop = () => {};
const stopped = new Promise<true>((resolve) => (announceStop = () => resolve(true)));

const status = (): EmbeddedStatus => ({
  supervisor: { pid: process.pid },
  server: server.status,
  worker: workers.status,
});

const supervisor: Handlers = {
  status: async () => status(),
  server: () => unlessStopping(() => server.running().then(({ status, address }) => ({ ...status, direct: address }))),
  worker: (request) => unlessStopping(() => ensureWorker(request)),
  async down() {
    const before = status();
    await stop();
    return before;
  },
  stopped: () => stopped,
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
    await killWorkers(home);
    await server.stop();
    log.write('supervisor', 'info', 'Stopped');
    announceStop();
  })().finally(() => setTimeout(() => process.exit(), LINGER_MS)));
}

/** Kills the whole process group. A server that shut down cleanly would delete the files of a new home at this path. */
function abandon(): void {
  process.kill(-process.pid, 'SIGKILL');
}

process.on('uncaughtException', (error) => log.write('supervisor', 'error', error.stack ?? errorMessage(error)));
for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => void stop());

const ownsHome = await claimHome(home, supervisor);
if (!ownsHome) process.exit();
setInterval(() => ownsHome() || abandon(), 500);
// If the first start fails, the waiting commands get the error and this process exits. The next command starts afresh.
await server.running().catch(() => {
  cannotStart = true;
  setTimeout(() => void stop(), 500);
});
