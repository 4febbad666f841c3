import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { readDirective } from '../../../src/agent/returns.js';
import { toolContext } from '../../../src/testing/index.js';
import { workspace } from '../../../src/tools/index.js';
import { createWorkspace } from '../../../src/tools/workspace/create.js';
import { Store } from '../../../src/tools/workspace/store.js';

export const root = mkdtempSync(join(tmpdir(), 'longhaul-store-'));
afterAll(() => rmSync(root, { recursive: true, force: true }));

export const { signal } = new AbortController();
const IDENTITY = Object.fromEntries(
  ['AUTHOR', 'COMMITTER'].flatMap((role) => [
    [`GIT_${role}_NAME`, 'Test'],
    [`GIT_${role}_EMAIL`, 'test@example.com'],
  ]),
);
export const sh = (cwd, script) =>
  execFileSync('sh', ['-ec', script], { cwd, env: { PATH: process.env.PATH, ...IDENTITY }, encoding: 'latin1' });
/** Every name with its kind, its target and its bytes, and whether it is a program. */
export const LIST = `find . -name .git -prune -o -printf '%y %p %l\\n' -type f -exec cksum {} + -perm -u+x -print | sort`;
export const newId = () => crypto.randomUUID().replaceAll('-', '');

/** A workspace of a folder that `script` fills. Its commands run without a sandbox, and the log is the variable `files`. */
export async function open(script, inner = '.') {
  const source = mkdtempSync(join(root, 'source-'));
  sh(source, script);
  const directory = join(source, 'state/workspaces');
  const host = { directory, hidden: [join(source, 'state')] };
  return drive({ ...(await createWorkspace(newId(), join(source, inner), host, signal)), ...host });
}

export function drive(files) {
  const store = () => new Store(files, signal);
  return {
    files,
    look: (script = LIST) => store().read((places) => sh(places.files, script)),
    lose: (script) => store().change((places) => sh(places.files, script)),
    async keep(script) {
      files.snapshot = (await this.lose(script)).snapshot ?? files.snapshot;
    },
  };
}

/** The same through the tools, whose commands run in the sandbox. `lose` makes a call whose result the log never gets. */
export async function openTools(script, inner = '.', options = {}) {
  const { files } = await open(script, inner);
  const source = workspace({ from: files.source, ...options });
  sources.push(source);
  const lose = async (name, input) =>
    readDirective(await (await source.find(name)).run(input, { ...toolContext(), files: { ...files } }));
  async function call(name, input) {
    const { value, snapshot = files.snapshot, background = files.background } = await lose(name, input);
    Object.assign(files, { snapshot, background });
    return value;
  }
  const run = (command, more) => call('run_command', { command, ...more });
  return { files, source, lose, call, run, onHost: (command) => sh(files.source, command) };
}

const sources = [];
afterEach(() => Promise.all(sources.splice(0).map((source) => source.close())));
