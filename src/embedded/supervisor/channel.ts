// Commands reach the supervisor over a socket in the home. Each connection carries one JSON request and its answer.
import { once } from 'node:events';
import { lstatSync, rmSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Deadline } from '../../common/deadline.js';
import { whileLocked } from '../../common/lock.js';
import { fromSent, type SentError, type Supervisor, toSent } from '../protocol.js';
import { dial, isAnswered } from '../socket.js';

const SOCKET = 'supervisor.sock';

type Method = keyof Supervisor;
export type Answer<M extends Method> = Awaited<ReturnType<Supervisor[M]>>;

/** Resolves to `undefined` if no supervisor answers: there is none, or it is on its way down. */
export async function ask<M extends Method>(
  home: string,
  method: M,
  ...args: Parameters<Supervisor[M]>
): Promise<Answer<M> | undefined> {
  const socket = await dial(join(home, SOCKET));
  if (!socket) return undefined;
  socket.write(`${JSON.stringify({ method, args })}\n`);
  const reply = await text(socket).catch(() => '');
  if (!reply.endsWith('\n')) return undefined;
  const { answer, error } = JSON.parse(reply) as { answer: Answer<M>; error?: SentError };
  if (error) throw fromSent(error);
  return answer;
}

export const isListening = (home: string) => isAnswered(join(home, SOCKET));

/**
 * Becomes the one supervisor of `home`, the working directory, unless it has one. The function that it returns tells
 * whether that still holds: the home may be deleted or moved.
 */
export async function claimHome(home: string, supervisor: Handlers): Promise<(() => boolean) | undefined> {
  const claim = async () => {
    if (await isListening(home)) return undefined;
    rmSync(SOCKET, { force: true });
    await once(createServer((socket) => serve(socket, supervisor)).listen(SOCKET), 'listening');
    const inode = () => lstatSync(join(home, SOCKET), { throwIfNoEntry: false })?.ino;
    const ours = inode();
    return () => inode() === ours;
  };
  using deadline = new Deadline(10_000);
  return await whileLocked(join(home, `${SOCKET}.lock`), claim, { staleMs: 5000, signal: deadline.signal });
}

/** A method that returns `undefined` closes the connection, and the command then starts a new supervisor. */
export type Handlers = { [M in Method]: (...args: Parameters<Supervisor[M]>) => Promise<Answer<M> | undefined> };

function serve(socket: Socket, supervisor: Handlers): void {
  let line = '';
  socket.on('error', () => socket.destroy());
  socket.setEncoding('utf8').on('data', (chunk: string) => {
    line += chunk;
    if (line.endsWith('\n')) void replyTo(line, supervisor).then((reply) => socket.end(reply));
  });
}

async function replyTo(line: string, supervisor: Handlers): Promise<string> {
  try {
    const { method, args } = JSON.parse(line) as { method: Method; args: Parameters<Supervisor['worker']> };
    const answer = await supervisor[method](...args);
    return answer ? `${JSON.stringify({ answer })}\n` : '';
  } catch (error) {
    return `${JSON.stringify({ error: toSent(error) })}\n`;
  }
}
