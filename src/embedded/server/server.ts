import { execFile, spawn } from 'node:child_process';
import { mkdir, rm } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { errorMessage, UsageError } from '../../common/errors.js';
import { syncDirectory, writeDurably } from '../../history/payloads/durable-files.js';
import type { Environment } from '../../settings/settings.js';
import { findTemporalBinary } from './binary.js';
import { Child } from '../child.js';
import { hasDatabase, makeShrinkable, unfinishedMark } from './database.js';
import { databaseIn } from '../home.js';
import { LOOPBACK, randomPort } from './ports.js';
import { ServerApi } from './api.js';
import { pollFor } from '../poll.js';
import { describeProgram, readServerVersion, refuseVersion, serverRecord, suits } from './version.js';

export type Launcher = (command: string[], env: Environment, onLine: (line: string) => void) => Child;

export interface ServerOptions {
  /** The database is in this directory, and is created if it is missing. */
  directory: string;
  /** `false` leaves Temporal's defaults in place, its retention of one day included. */
  tuned?: boolean;
  port?: number;
  apiPort?: number;
  binary?: string;
  /** Starts the process. By default it is a plain child, whose ports any user of the machine can reach. */
  launch?: Launcher;
  ui?: { host: string; port: number; codecEndpoint: string };
  onLine?: (line: string) => void;
}

export interface Server {
  pid: number;
  port: number;
  address: string;
  api: ServerApi;
  exited: Promise<string>;
  /** Kills the server. That loses nothing, because every commit is on disk. */
  stop(): Promise<void>;
}

const SEARCH_ATTRIBUTES = { LonghaulAgent: 'Keyword', LonghaulWaiting: 'Bool', LonghaulLabels: 'KeywordList' };
const PRAGMAS = {
  journal_mode: 'WAL',
  synchronous: 'FULL',
  // On macOS a plain sync leaves the commit in the drive's cache. Other systems ignore this.
  fullfsync: 'ON',
  // With these two, deleted rows are overwritten and their room is given back.
  secure_delete: 'ON',
  auto_vacuum: 'FULL',
  // A client that has deleted runs locks the database for a moment.
  busy_timeout: 10_000,
};
const TUNING = {
  'system.enableActivityEagerExecution': true,
  'history.transferProcessorMaxPollRPS': 1000,
  // The server deletes an execution only after it has noted its close, by default every 30 seconds.
  'history.transferProcessorUpdateAckInterval': '500ms',
  'history.timerProcessorMaxTimeShift': '100ms',
  // After several crashes within one workflow task, the server would wait up to ten minutes for the dead worker.
  'history.workflowTaskRetryMaxInterval': '25s',
  // By default this server reads them from the database for each request.
  'system.forceSearchAttributesCacheRefreshOnRead': false,
};
/** The server's heap is small, so by default Go collects it many times a second. */
const FEWER_COLLECTIONS = { GOGC: '300' };
const RETENTION_DAYS = 3650;
const FIRST_CACHE_REFRESH_MS = 150;
const START_TIMEOUT_MS = 60_000;

const launchPlainly: Launcher = ([program = '', ...args], env, onLine) =>
  new Child(spawn(program, args, { env, stdio: ['ignore', 'pipe', 'pipe'] }), onLine);

/** Starts `temporal server start-dev` on loopback, and resolves once it can take a run. Nothing restarts it. */
export async function startServer(options: ServerOptions): Promise<Server> {
  const { directory, tuned = true, launch = launchPlainly, onLine = () => {} } = options;
  const binary = options.binary ?? (await findTemporalBinary());
  const port = options.port ?? (await randomPort());
  const api = new ServerApi(options.apiPort ?? (await randomPort()));
  const isNew = await beginDatabase(directory);
  const version = await readServerVersion(binary);
  const wanted = isNew ? undefined : serverRecord(directory).read()?.version;
  if (wanted && !suits(version, wanted)) throw refuseVersion(directory, wanted, describeProgram(binary, version));
  if (tuned && !isNew)
    await makeShrinkable(directory).catch((error: unknown) =>
      onLine(`The database cannot shrink: ${errorMessage(error)}`),
    );
  const { PATH, HOME, TMPDIR } = process.env;
  const args = argumentsFor({ ...options, tuned, port }, api, isNew);
  const child = launch([binary, ...args], { PATH, HOME, TMPDIR, ...(tuned && FEWER_COLLECTIONS) }, onLine);
  try {
    await untilServing(child, api, binary);
    await addSearchAttributes(api, binary, port);
    if (isNew && tuned) await raiseRetention(api);
    if (version && !wanted) await serverRecord(directory).write({ version });
    if (isNew) await finishDatabase(directory);
  } catch (error) {
    await child.stop(0);
    throw error;
  }
  const stop = () => child.stop(0);
  return { pid: child.pid, port, address: `${LOOPBACK}:${port}`, api, exited: child.exited, stop };
}

function argumentsFor({ directory, tuned, port, ui }: ServerOptions, api: ServerApi, isNew: boolean): string[] {
  const config = {
    'frontend.enableServerVersionCheck': false,
    'frontend.httpAllowedHosts': [api.host],
    ...(tuned && TUNING),
    ...(tuned && isNew && { 'system.namespaceCacheRefreshInterval': `${FIRST_CACHE_REFRESH_MS}ms` }),
  };
  return [
    ['server', 'start-dev', '--db-filename', databaseIn(directory), '--log-format', 'json', '--log-level', 'error'],
    ['--ip', LOOPBACK, '--port', `${port}`, '--http-port', `${api.port}`],
    ui ? ['--ui-ip', ui.host, '--ui-port', `${ui.port}`, '--ui-codec-endpoint', ui.codecEndpoint] : ['--headless'],
    Object.entries(SEARCH_ATTRIBUTES).map(([name, type]) => `--search-attribute=${name}=${type}`),
    Object.entries(tuned ? PRAGMAS : {}).map(([name, value]) => `--sqlite-pragma=${name}=${value}`),
    Object.entries(config).map(([name, value]) => `--dynamic-config-value=${name}=${JSON.stringify(value)}`),
  ].flat();
}

async function untilServing(child: Child, api: ServerApi, binary: string): Promise<void> {
  let ending: string | undefined;
  void child.exited.then((how) => (ending = how));
  const serves = () =>
    api.listSearchAttributes().then(
      (names) => names.length > 0,
      () => false,
    );
  if ((await pollFor(async () => ending ?? (await serves()), START_TIMEOUT_MS)) === true) return;
  await sleep(50); // The last line of its output may arrive after its exit.
  throw new UsageError(
    `The Temporal server did not start (${ending ?? 'no answer in a minute'}): ${child.lastLine || 'it printed nothing'}. ` +
      `Check that ${binary} is the Temporal CLI, 1.7 or later; TEMPORAL_CLI_PATH names another.`,
  );
}

/** The server takes them from its arguments only for a new database, so one of an earlier release lacks some. */
async function addSearchAttributes(api: ServerApi, binary: string, port: number): Promise<void> {
  const known = await api.listSearchAttributes();
  for (const [name, type] of Object.entries(SEARCH_ATTRIBUTES).filter(([each]) => !known.includes(each))) {
    const where = ['--address', `${LOOPBACK}:${port}`, '--disable-config-file'];
    const create = ['operator', 'search-attribute', 'create', '--name', name, '--type', type];
    await promisify(execFile)(binary, [...create, ...where], { env: { HOME: process.env.HOME } });
    await pollFor(
      () =>
        api.count(`${name} = 'none'`).then(
          () => true,
          () => false,
        ),
      START_TIMEOUT_MS,
    );
  }
}

/** The server fixes a run's deletion time from its namespace cache, so this waits for that cache to refresh. */
async function raiseRetention(api: ServerApi): Promise<void> {
  await api.setRetention(RETENTION_DAYS);
  await sleep(2 * FIRST_CACHE_REFRESH_MS);
}

/** The server never repairs half a schema. A database whose first start was cut short has no runs, so it is remade. */
async function beginDatabase(directory: string): Promise<boolean> {
  const database = databaseIn(directory);
  if (hasDatabase(directory)) return false;
  await mkdir(directory, { recursive: true, mode: 0o700 });
  await writeDurably(unfinishedMark(directory), '');
  await Promise.all(['', '-wal', '-shm', '-journal'].map((suffix) => rm(database + suffix, { force: true })));
  return true;
}

async function finishDatabase(directory: string): Promise<void> {
  await rm(unfinishedMark(directory));
  await syncDirectory(directory);
}
