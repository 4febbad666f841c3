// One request and one answer a connection, as JSON, over a socket that only the home's owner can reach.
import { once } from 'node:events';
import { existsSync, lstatSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fromSent, type SentError, type Supervisor, toSent } from './protocol.js';

const SOCKET = 'supervisor.sock';
const LONGEST_SOCKET_PATH = 100;

type Method = keyof Supervisor;
export type Answer<M extends Method> = Awaited<ReturnType<Supervisor[M]>>;

/** Resolves to `undefined` if no supervisor answers: there is none, or it is on its way down. */
export async function ask<M extends Method>(
  home: string,
  method: M,
  ...args: Parameters<Supervisor[M]>
): Promise<Answer<M> | undefined> {
  const socket = await dial(home);
  if (!socket) return undefined;
  socket.write(`${JSON.stringify({ method, args })}\n`);
  const reply = await text(socket).catch(() => '');
  if (!reply.endsWith('\n')) return undefined;
  const { answer, error } = JSON.parse(reply) as { answer: Answer<M>; error?: SentError };
  if (error) throw fromSent(error);
  return answer;
}

export async function isListening(home: string): Promise<boolean> {
  return (await dial(home))?.destroy() !== undefined;
}

function dial(home: string): Promise<Socket | undefined> {
  if (!existsSync(join(home, SOCKET))) return Promise.resolve(undefined);
  return withShortPath(join(home, SOCKET), async (path) => {
    const socket = connect(path);
    return once(socket, 'connect').then(
      () => socket,
      () => undefined,
    );
  });
}

/** The system limits a socket's path to about 100 bytes, but follows a link to a longer one. */
async function withShortPath<T>(path: string, use: (path: string) => Promise<T>): Promise<T> {
  if (Buffer.byteLength(path) <= LONGEST_SOCKET_PATH) return use(path);
  const scratch = mkdtempSync('/tmp/longhaul-');
  symlinkSync(path, join(scratch, SOCKET));
  return use(join(scratch, SOCKET)).finally(() => rmSync(scratch, { recursive: true }));
}

/**
 * Becomes the one supervisor of `home`, the working directory, unless it has one. The function that it returns tells
 * whether that still holds: the home may be deleted or moved.
 */
export async function claimHome(home: string, supervisor: Answering): Promise<(() => boolean) | undefined> {
  const { lock } = await import('proper-lockfile');
  const retries = { retries: 400, factor: 1, minTimeout: 25 };
  const release = await lock(join(home, SOCKET), { realpath: false, stale: 5000, retries });
  try {
    if (await isListening(home)) return undefined;
    rmSync(SOCKET, { force: true });
    await once(createServer((socket) => serve(socket, supervisor)).listen(SOCKET), 'listening');
    const inode = () => lstatSync(join(home, SOCKET), { throwIfNoEntry: false })?.ino;
    const ours = inode();
    return () => inode() === ours;
  } finally {
    await release();
  }
}

/** An answer of `undefined` hangs up, so that the command turns to the next supervisor. */
export type Answering = { [M in Method]: (...args: Parameters<Supervisor[M]>) => Promise<Answer<M> | undefined> };

function serve(socket: Socket, supervisor: Answering): void {
  let line = '';
  socket.on('error', () => socket.destroy());
  socket.setEncoding('utf8').on('data', (chunk: string) => {
    line += chunk;
    if (line.endsWith('\n')) void replyTo(line, supervisor).then((reply) => socket.end(reply));
  });
}

async function replyTo(line: string, supervisor: Answering): Promise<string> {
  try {
    const { method, args } = JSON.parse(line) as { method: Method; args: Parameters<Supervisor['worker']> };
    const answer = await supervisor[method](...args);
    return answer ? `${JSON.stringify({ answer })}\n` : '';
  } catch (error) {
    return `${JSON.stringify({ error: toSent(error) })}\n`;
  }
}
