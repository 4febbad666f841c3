// A killed supervisor leaves its children behind. They are found by their command lines, since pids get reused.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { UsageError } from '../../common/errors.js';
import { databaseIn } from '../home.js';
import { pollFor } from '../poll.js';

export const WORKER_MAIN = 'host/embedded-main.js';

/** The processes that hold a server's namespace have its command in theirs, so they go too. */
export const killServers = (home: string) =>
  killAll(` server start-dev --db-filename ${databaseIn(home)} --log-format `);

export const killWorkers = (home: string) => killAll(`/${WORKER_MAIN} ${home} --`);

export const listServedHomes = (): string[] =>
  commandLines().flatMap(
    ([, line]) => / start-dev --db-filename (.+)\/temporal\.db --log-format /.exec(line)?.[1] ?? [],
  );

/** Kills the processes whose command line holds `mark`, and says whether there were any. */
async function killAll(mark: string): Promise<boolean> {
  const kill = () => {
    const pids = commandLines().flatMap(([pid, line]) => (line.includes(mark) ? [pid] : []));
    for (const pid of pids) attempt(() => process.kill(pid, 'SIGKILL'));
    return pids;
  };
  if (kill().length === 0) return false;
  // A door may start its server between being listed and being killed.
  if (await pollFor(() => kill().length === 0, 5000)) return true;
  throw new UsageError(`Process ${kill().join(', ')} still uses this home, and could not be ended. End it first.`);
}

function commandLines(): [pid: number, line: string][] {
  if (process.platform !== 'linux') {
    const listing = execFileSync('/bin/ps', ['-xww', '-o', 'pid=,args='], { encoding: 'utf8', maxBuffer: 1 << 26 });
    return listing.split('\n').map((line) => [parseInt(line), line]);
  }
  // Slim containers have no `ps`.
  return readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .map((pid) => [
      Number(pid),
      attempt(() => readFileSync(`/proc/${pid}/cmdline`, 'utf8').replaceAll('\0', ' ')) ?? '',
    ]);
}

/** A process may end between being listed and being touched. */
function attempt<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}
