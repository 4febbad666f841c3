import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { basename, dirname, join } from 'node:path';

const LONGEST_SOCKET_PATH = 100;

/** The system limits a socket's path to about 100 bytes, but follows a link to a longer one. */
export async function withShortPath<T>(path: string, use: (short: string) => Promise<T>): Promise<T> {
  if (Buffer.byteLength(path) <= LONGEST_SOCKET_PATH) return use(path);
  const scratch = mkdtempSync('/tmp/longhaul-');
  try {
    symlinkSync(dirname(path), join(scratch, 'link'));
    return await use(join(scratch, 'link', basename(path)));
  } finally {
    rmSync(scratch, { recursive: true });
  }
}

/** Resolves to `undefined` if no process listens at the path. */
export async function dial(path: string): Promise<Socket | undefined> {
  if (!existsSync(path)) return undefined;
  return withShortPath(path, async (short) => {
    const socket = connect(short);
    return (await once(socket, 'connect').catch(() => false)) ? socket : undefined;
  });
}

export const isAnswered = async (path: string) => (await dial(path))?.destroy() !== undefined;
