import { spawn } from 'node:child_process';
import { existsSync, realpathSync } from 'node:fs';
import pTimeout from 'p-timeout';
import { built } from '../common/dist.js';
import { UsageError } from '../common/errors.js';
import { findConfig } from '../settings/config-path.js';
import { hasCredentials } from '../settings/credentials.js';
import type { Settings } from '../settings/settings.js';
import { findTemporalBinary } from './server/binary.js';
import { chooseBinary } from './server/choose-binary.js';
import { type Answer, ask, isListening } from './supervisor/channel.js';
import { findForegroundWorker, type ForegroundWorker, listForegroundWorkers } from './foreground-workers.js';
import { prepareHome } from './home.js';
import { killServers, killWorkers } from './supervisor/orphans.js';
import type { EmbeddedStatus, Supervisor, WorkerAnswer, WorkerRequest } from './protocol.js';
import { pollFor } from './poll.js';

export { findTemporalBinary };
export { startServer } from './server/server.js';

/** Starts the embedded server if it is not running, and never a worker. */
export function ensureServer(settings: Settings): Promise<Answer<'server'>> {
  return askSupervisor(settings, 'server');
}

/**
 * Makes sure that a worker serves. `keep` only starts a missing one. `launch` also replaces one whose code has changed,
 * or whose environment has while no run is open. `up` replaces it after any change. None of them starts a worker
 * beside one in the foreground.
 */
export async function ensureWorker(
  settings: Settings,
  { config, mode }: { config?: string; mode: WorkerRequest['mode'] },
): Promise<WorkerAnswer> {
  const wanted = { mode, config: findConfig(config) };
  const foreground = settings.embedded && (await findForegroundWorker(settings, wanted));
  if (foreground) return relyOn(foreground, settings, mode);
  return askSupervisor(settings, 'worker', {
    ...wanted,
    shell: { env: settings.env, cwd: process.cwd() },
    hasCredentials: await hasCredentials(settings.env),
    program: { node: process.execPath, dist: built('worker') },
  });
}

async function relyOn(
  { pid, agents }: ForegroundWorker,
  settings: Settings,
  mode: WorkerRequest['mode'],
): Promise<WorkerAnswer> {
  await ensureServer(settings);
  if (mode === 'keep') return { agents, notices: [] };
  const notices = [
    `The worker in the foreground (pid ${pid}) takes the work. Restart it after a change to the config.`,
  ];
  const { worker } = await askStatus(settings.home);
  if (worker) {
    notices.push(
      `So does an earlier one (pid ${worker.pid}), which keeps its old code. To end it: longhaul down && longhaul up`,
    );
  }
  return { agents, notices };
}

/** Says what is running, and starts nothing. */
export async function embeddedStatus(settings: Settings): Promise<EmbeddedStatus> {
  const status = await askStatus(settings.home);
  const foreground = (await listForegroundWorkers(settings)).map(({ pid }) => pid);
  const [pid] = foreground;
  return pid ? { ...status, worker: { pid, ...status.worker, foreground } } : status;
}

async function askStatus(home: string): Promise<EmbeddedStatus> {
  checkPlatform();
  const message = new UsageError(`The supervisor of ${home} does not answer. End its process, then: longhaul up`);
  const status = await pTimeout(ask(home, 'status'), { milliseconds: 10_000, message });
  return status ?? { supervisor: null, server: null, worker: null };
}

/** Stops the worker, the server and the supervisor, and says whether any was running. */
export async function stopEmbedded(settings: Settings): Promise<boolean> {
  checkPlatform();
  if (!existsSync(settings.home)) return false;
  const home = realpathSync(settings.home);
  const stopped = await pTimeout(ask(home, 'down'), { milliseconds: 20_000, message: false });
  if (stopped) return pollFor(async () => !(await isListening(home)), 1000).then(() => true);
  if (await isListening(home))
    throw new UsageError(`The supervisor of ${home} did not stop in 20 s. See: longhaul logs`);
  return [await killWorkers(home), await killServers(home)].includes(true);
}

/** The supervisor needs Unix sockets, process groups and a way to tell who owns a connection. */
function checkPlatform(): void {
  if (process.platform !== 'win32') return;
  throw new UsageError(
    'The embedded service does not run on Windows. Run longhaul in WSL 2, or set TEMPORAL_ADDRESS to a Temporal service of your own.',
  );
}

/** Throws unless the settings select the embedded service, and it can run here. */
export function checkEmbedded({ embedded }: Settings): void {
  if (embedded) return checkPlatform();
  throw new UsageError(
    'A setting such as TEMPORAL_ADDRESS selects a service of your own. Serve it with: longhaul worker',
  );
}

async function askSupervisor<M extends 'server' | 'worker'>(
  settings: Settings,
  method: M,
  ...args: Parameters<Supervisor[M]>
): Promise<Answer<M>> {
  checkEmbedded(settings);
  const home = prepareHome(settings.home);
  const answer = await pollFor(async () => {
    if (!(await askStatus(home)).supervisor) await startSupervisor(home, settings);
    return ask(home, method, ...args);
  }, 30_000);
  if (answer) return answer;
  throw new UsageError(`The supervisor of ${home} does not answer. See: longhaul logs`);
}

const starting = new Map<string, Promise<void>>();

/** Two commands may each start a supervisor. The second finds the socket taken, and exits. */
function startSupervisor(home: string, settings: Settings): Promise<void> {
  const start = starting.get(home) ?? spawnSupervisor(home, settings).finally(() => starting.delete(home));
  starting.set(home, start);
  return start;
}

async function spawnSupervisor(home: string, { env }: Settings): Promise<void> {
  const args = [built('embedded/supervisor/main.js'), home, await chooseBinary(home, env)];
  // The key is for the UI's codec endpoint, until a worker brings its own.
  const { PATH, HOME, TMPDIR, LONGHAUL_ENCRYPTION_KEY } = env;
  const options = { cwd: home, env: { PATH, HOME, TMPDIR, LONGHAUL_ENCRYPTION_KEY }, detached: true };
  spawn(process.execPath, args, { ...options, stdio: 'ignore' }).unref();
  if (await pollFor(() => isListening(home), 20_000)) return;
  throw new UsageError(`The supervisor of ${home} did not start. See: longhaul logs`);
}
