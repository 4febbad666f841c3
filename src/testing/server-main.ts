// Keeps a throwaway server for as long as its input is open. That closes however the test's process ends.
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { errorMessage } from '../common/errors.js';
import { startServer } from '../embedded/server/server.js';
import type { TestServer } from './server.js';

const signals = ['SIGINT', 'SIGTERM', 'SIGHUP'].map((name) => once(process, name));
const abandoned = Promise.race([once(process.stdin.resume(), 'close'), ...signals]).catch(() => 'the input broke');
const tell = (news: TestServer | { error: string }) => process.stdout.write(`${JSON.stringify(news)}\n`);
process.stdout.on('error', () => 'the test has ended already');

const home = await mkdtemp(join(tmpdir(), 'longhaul-testing-'));
try {
  const server = await startServer({ directory: home });
  tell({ address: server.address, home });
  await Promise.race([abandoned, server.exited]);
  await server.stop();
} catch (error) {
  tell({ error: errorMessage(error) });
} finally {
  await rm(home, { recursive: true, force: true });
  process.stdin.destroy();
}
