import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { chownSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import which from 'which';
import { randomPort } from '../../dist/embedded/server/ports.js';
import { until } from '../harness/sampling.js';

const NOBODY = 65_534;

/** A new server with Postgres's default settings, which sync every commit. Resolves to its URL. */
export async function startPostgres(lab) {
  if (!which.sync('initdb', { nothrow: true })) {
    throw new Error('DBOS needs Postgres. Put the directory that holds initdb and postgres on PATH.');
  }
  // Postgres refuses to run as root, and another user cannot enter the lab's directory.
  const user = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  const cwd = mkdtempSync(join(tmpdir(), 'longhaul-bench-postgres-'));
  lab.defer(() => rmSync(cwd, { recursive: true, force: true }));
  if (user.uid) chownSync(cwd, user.uid, user.gid);

  const password = randomUUID();
  writeFileSync(join(cwd, 'password'), password);
  const access = ['--username=bench', '--pwfile=password', '--auth=scram-sha-256'];
  execFileSync('initdb', ['--pgdata=data', '--encoding=UTF8', ...access], {
    cwd,
    env: lab.env,
    stdio: 'pipe',
    ...user,
  });

  const port = await randomPort();
  const args = ['-D', 'data', '-h', '127.0.0.1', '-p', `${port}`, '-k', ''];
  let log = '';
  lab.spawn('postgres', 'postgres', args, { cwd, ...user }).stderr.on('data', (chunk) => (log += chunk));
  await until('Postgres', () => log.includes('ready to accept connections'));
  return `postgresql://bench:${password}@127.0.0.1:${port}/dbos`;
}
