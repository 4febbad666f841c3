// Whoever reaches Temporal can read every run and approve any call, so no rule opens longhaul's own ports.
import { readdir, readFile, readlink } from 'node:fs/promises';
import { readOwnService } from '../../../settings/service.js';
import { listenAddress, readSettings } from '../../../settings/settings.js';
import { type Endpoint, plainHost } from './rules.js';

const LISTENING = '0A';
/** Matches a word in the command line of a Temporal server, or of longhaul's command, supervisor or worker. */
const OWN_PROGRAM = /^start-dev$|(^|\/)(longhaul|temporal-server|dist\/(cli|embedded|worker)\/.*main\.js)$/;

const readOrNothing = (path: string) => readFile(path, 'utf8').catch(() => '');

/** Lists the user's own Temporal service and its UI, and the worker's health and metrics. */
export async function configuredEndpoints(): Promise<Endpoint[]> {
  const settings = readSettings();
  const service = settings.embedded ? undefined : (await readOwnService(settings)).options.address;
  const urls = [service && `grpc://${service.replace(/^\w+:\/+/, '')}`, settings.uiUrl].flatMap((url) =>
    url ? [new URL(url)] : [],
  );
  const usualPorts: Record<string, number> = { 'grpc:': 7233, 'http:': 80, 'https:': 443 };
  return [
    ...urls.map((url) => ({ host: plainHost(url), port: Number(url.port || usualPorts[url.protocol]) })),
    ...['LONGHAUL_HEALTH_ADDRESS', 'LONGHAUL_METRICS_ADDRESS'].flatMap((name) => listenAddress(settings, name) ?? []),
  ];
}

/** The embedded server picks several ports at random and tells nobody, so the kernel is asked who listens. */
export async function isHeldByLonghaul(port: number): Promise<boolean> {
  const tables = (await readFile('/proc/net/tcp', 'utf8')) + (await readOrNothing('/proc/net/tcp6'));
  const sockets = tables.split('\n').flatMap((row) => {
    const [, local = '', , state, , , , , , inode] = row.trim().split(/\s+/);
    return state === LISTENING && parseInt(local.slice(-4), 16) === port ? [`socket:[${inode}]`] : [];
  });
  for (const pid of (await readdir('/proc')).filter(Number)) {
    const words = (await readOrNothing(`/proc/${pid}/cmdline`)).split('\0');
    if (!words.some((word) => OWN_PROGRAM.test(word))) continue;
    for (const descriptor of await readdir(`/proc/${pid}/fd`).catch(() => []))
      if (sockets.includes(await readlink(`/proc/${pid}/fd/${descriptor}`).catch(() => ''))) return true;
  }
  return false;
}
