// A worker in the foreground leaves a record in the home, beside a socket that closes with its process. The server's
// list of workers would not do, since it keeps a dead one for over a minute.
import { createHash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, rmSync } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { basename, join } from 'node:path';
import { UsageError } from '../common/errors.js';
import { writeDurably } from '../history/payloads/durable-files.js';
import type { Settings } from '../settings/settings.js';
import type { WorkerRequest } from './protocol.js';
import { isAnswered, withShortPath } from './socket.js';

export interface ForegroundWorker {
  pid: number;
  config?: string;
  /** The default agent comes first. */
  agents: string[];
  taskQueue: string;
  keysHash: string;
}

const folderIn = (home: string) => join(home, 'foreground');
const hashKeys = ({ encryptionKeys }: Settings) =>
  createHash('sha256').update(Buffer.concat(encryptionKeys)).digest('hex');

/** Makes this process known as a worker of the embedded service, until the function that it returns is called. */
export async function announceWorker(settings: Settings, config: string | undefined, agents: string[]) {
  for (const earlier of await listStems(settings.home)) if (!(await isAnswered(`${earlier}.sock`))) forget(earlier);
  const stem = join(folderIn(settings.home), randomUUID().slice(0, 8));
  mkdirSync(folderIn(settings.home), { recursive: true, mode: 0o700 });
  const listener = createServer((socket) => socket.destroy()).unref();
  await withShortPath(`${stem}.sock`, (short) => once(listener.listen(short), 'listening'));
  const { taskQueue } = settings;
  const record: ForegroundWorker = { pid: process.pid, config, agents, taskQueue, keysHash: hashKeys(settings) };
  await writeDurably(`${stem}.json`, JSON.stringify(record));
  return () => forget(stem);
}

/** Lists the live workers on the settings' task queue. */
export async function listForegroundWorkers({ home, taskQueue }: Settings): Promise<ForegroundWorker[]> {
  const workers: ForegroundWorker[] = [];
  for (const stem of await listStems(home)) {
    const record = (await isAnswered(`${stem}.sock`)) && (await readFile(`${stem}.json`, 'utf8').catch(() => ''));
    if (record) workers.push(JSON.parse(record) as ForegroundWorker);
  }
  return workers.filter((worker) => worker.taskQueue === taskQueue);
}

async function listStems(home: string): Promise<string[]> {
  const names = await readdir(folderIn(home)).catch(() => []);
  return names.filter((name) => name.endsWith('.json')).map((name) => join(folderIn(home), basename(name, '.json')));
}

function forget(stem: string): void {
  for (const suffix of ['.json', '.sock']) rmSync(stem + suffix, { force: true });
}

/** Finds the worker that a command can rely on. It throws if workers run in the foreground and none of them suits. */
export async function findForegroundWorker(
  settings: Settings,
  { config, mode }: Pick<WorkerRequest, 'config' | 'mode'>,
): Promise<ForegroundWorker | undefined> {
  const workers = await listForegroundWorkers(settings);
  const worker = workers.find((each) => each.config === config) ?? workers[0];
  if (!worker) return undefined;
  const named = `The worker in the foreground (pid ${worker.pid})`;
  if (worker.keysHash !== hashKeys(settings)) {
    throw new UsageError(`${named} has another LONGHAUL_ENCRYPTION_KEY. Set it to match, or stop that worker.`);
  }
  if (mode === 'keep' || !config || config === worker.config) return worker;
  const served = worker.config ?? 'the built-in agent';
  throw new UsageError(`${named} serves ${served}, not ${config}. Stop it, or start another with this config.`);
}
