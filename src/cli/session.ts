// Verbs reach Temporal through this file. It loads the SDK late, so `--help` and mistakes are answered at once.
import type { Holdup, Longhaul, RunHandle } from '../client/index.js';
import { embeddedStatus, ensureWorker } from '../embedded/index.js';
import { readSettings } from '../settings/settings.js';
import type { CommonOptions } from './options.js';
import { note } from './output.js';
import { noteFullDisk, waitOutOutages, watchService } from './service-watch.js';

/** Gives `work` a connected client, and starts no worker. */
export async function withClient(work: (client: Longhaul) => Promise<void>): Promise<void> {
  const [{ connect }] = await Promise.all([import('../client/index.js'), noteFullDisk()]);
  const client = await connect();
  const settings = readSettings();
  const status = settings.embedded ? await embeddedStatus(settings) : undefined;
  // The command that starts the first worker gives this notice for the last time.
  if (status?.server?.notice && !status.worker) note(status.server.notice, 'yellow');
  const done = new AbortController();
  try {
    await Promise.race([work(client), watchService(client.temporal, settings, done.signal)]);
  } finally {
    done.abort();
    await client.close();
  }
}

/**
 * Makes sure that the embedded service has a worker (see `ensureWorker`), and then connects. `agents` lists that
 * worker's agents, with the default first. It is `undefined` on a service of the user's own.
 */
export async function withWorker(
  mode: 'launch' | 'keep',
  { config }: CommonOptions,
  work: (client: Longhaul, agents: string[] | undefined) => Promise<void>,
): Promise<void> {
  const settings = readSettings();
  const ready = settings.embedded ? ensureWorker(settings, { config, mode }) : undefined;
  const [worker] = await Promise.all([ready, import('../client/index.js')]);
  for (const notice of worker?.notices ?? []) note(notice, 'yellow');
  // A command that gave up could not say whether its request was recorded.
  waitOutOutages();
  await withClient((client) => work(client, worker?.agents));
}

/** The supervisor knows at once whether its worker lives, while the server remembers a dead one for a minute. */
export async function findWaitReasons(run: RunHandle): Promise<Holdup[]> {
  const settings = readSettings();
  const reasons = await run.holdups();
  if (!settings.embedded || reasons.length === 0) return reasons;
  const others = reasons.filter(({ type }) => type !== 'noWorker');
  const { worker } = await embeddedStatus(settings);
  return worker ? others : [{ type: 'noWorker', taskQueue: settings.taskQueue }, ...others];
}
