// Builds a release from git history, and runs it, or today's build, as a user's project would.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { lock } from 'proper-lockfile';

export const RELEASES = {
  '0.1.0': { commit: 'c82f185cdaf60d58ccfacbf771bb0c2988eb4d19', format: 1 },
  '0.2.0': { commit: 'b45ef60abbf2e8842e9c33ce5392c53954816b90', format: 2 },
};
export const VERSIONS = Object.keys(RELEASES);
export const TODAY = resolve('.');
/** For a test's set-up, which may have to build a release first. */
export const BUILD_MS = 900_000;

const execute = promisify(execFile);

/** Gives the release's folder, which stays for the next test. */
export async function buildRelease(version) {
  const { commit } = RELEASES[version];
  const root = join(tmpdir(), `longhaul-${version}-${commit.slice(0, 7)}`);
  // Test files run side by side, and one build serves them all.
  const unlock = await lock(root, { realpath: false, stale: 60_000, retries: { retries: BUILD_MS / 1000, factor: 1 } });
  try {
    if (fs.existsSync(root)) return root;
    // It gets its name once it is whole, so that a build which was cut off is never taken for a release.
    const draft = fs.mkdtempSync(`${root}-`);
    await execute('sh', ['-c', 'git archive "$0" | tar -x -C "$1" && cd "$1" && npm ci', commit, draft]);
    fs.renameSync(draft, root);
    return root;
  } finally {
    await unlock();
  }
}

/** Makes `cwd` a project with the agents of `shop.js`, and the build in `root` as its longhaul. */
export function install(cwd, root, env) {
  fs.mkdirSync(join(cwd, 'node_modules'), { recursive: true });
  fs.symlinkSync(root, join(cwd, 'node_modules/longhaul'));
  fs.copyFileSync('test/upgrade/shop.js', join(cwd, 'longhaul.config.mjs'));
  const command = join(root, 'dist/cli/main.js');
  const workers = [];
  return {
    /** Gives what the command printed. If it fails, the error has its `code` and `stderr`. */
    run: async (...args) => (await execute(process.execPath, [command, ...args], { cwd, env })).stdout,
    async startWorker() {
      const worker = spawn(process.execPath, [command, 'worker'], { cwd, env, stdio: ['ignore', 'ignore', 'pipe'] });
      workers.push({ worker, exited: once(worker, 'exit') });
      await once(worker.stderr, 'data');
      worker.stderr.resume();
    },
    killWorkers: () => Promise.all(workers.splice(0).map(({ worker, exited }) => (worker.kill('SIGKILL'), exited))),
  };
}
