import { randomInt } from 'node:crypto';
import getPort from 'get-port';
import { pollFor } from './waiting.js';

export const LOOPBACK = '127.0.0.1';

/** Below the range that outgoing connections draw from, so that none takes the port while the server restarts. */
export function randomPort(host = LOOPBACK): Promise<number> {
  return getPort({ host, port: Array.from({ length: 20 }, () => randomInt(12_000, 32_000)) });
}

/** The port used before, unless another program has it now. A server that was just killed gets a moment to let go. */
export async function reclaimPort(port: number | undefined): Promise<number> {
  const isFree = async () => (await getPort({ host: LOOPBACK, port })) === port;
  return port && (await pollFor(isFree, 500)) ? port : randomPort();
}

/** An address that a web page cannot guess. Only Linux answers on all of 127.0.0.0/8. */
export function hiddenHost(): string {
  return process.platform === 'linux'
    ? [127, randomInt(1, 255), randomInt(256), randomInt(1, 255)].join('.')
    : LOOPBACK;
}
