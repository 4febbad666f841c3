import { randomInt } from 'node:crypto';
import getPort from 'get-port';
import { pollFor } from '../poll.js';

export const LOOPBACK = '127.0.0.1';

/** Picks a port below the range of outgoing connections, so that none takes it while the server restarts. */
export function randomPort(host = LOOPBACK): Promise<number> {
  return getPort({ host, port: Array.from({ length: 20 }, () => randomInt(12_000, 32_000)) });
}

/** Returns `port` unless another program has it now. A server that was just killed gets a moment to release it. */
export async function reclaimPort(port: number | undefined): Promise<number> {
  const isFree = async () => (await getPort({ host: LOOPBACK, port })) === port;
  return port && (await pollFor(isFree, 500)) ? port : randomPort();
}

/** Picks an address that a web page cannot guess. Only Linux answers on all of 127.0.0.0/8. */
export function hiddenHost(): string {
  return process.platform === 'linux'
    ? [127, randomInt(1, 255), randomInt(256), randomInt(1, 255)].join('.')
    : LOOPBACK;
}
