import childProcess from 'node:child_process';
import type { Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { built } from '../common/dist.js';
import { UsageError } from '../common/errors.js';

export interface TestServer {
  address: string;
  /** A temporary folder, which goes when the server does. */
  home: string;
}

// Jest gives each test file its own globals, but not its own copy of Node's modules. So servers do not pile up.
const SERVER = Symbol.for('longhaul.testServer');
const shared = childProcess as { [SERVER]?: Promise<TestServer> };

/** This process's throwaway server. It starts on first use, ends with the process, and never keeps that alive. */
export const getServer = (): Promise<TestServer> => (shared[SERVER] ??= launch());

async function launch(): Promise<TestServer> {
  // In a process group of its own, the keeper survives a kill of the tests, and can clean up after them.
  const keeper = childProcess.spawn(process.execPath, [built('testing/server-main.js')], {
    detached: true,
    env: { ...process.env, NODE_OPTIONS: '' },
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  keeper.once('exit', () => delete shared[SERVER]).unref();
  (keeper.stdin as Socket).unref();
  for await (const line of createInterface({ input: keeper.stdout })) {
    keeper.stdout.destroy();
    const news = JSON.parse(line) as TestServer | { error: string };
    if ('error' in news) throw new UsageError(news.error);
    return news;
  }
  throw new Error('The Temporal server for tests did not start. The reason is on standard error.');
}
