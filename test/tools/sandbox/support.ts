import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { runSandboxed } from '../../../src/tools/sandbox/index.js';
import { cleanUp, folderWith } from '../support.js';

/** A folder with these files, whose `copy` is mounted in place of its `project`. */
export function sandboxWith(files = {}) {
  const root = folderWith(files);
  const at = (path) => join(root, path);
  for (const name of ['project', 'copy', 'git', 'scratch']) mkdirSync(at(name), { recursive: true });
  const mounts = [
    { from: at('copy'), to: at('project') },
    { from: at('git'), to: at('project/.git') },
  ];
  const sandbox = { mounts, cwd: at('project'), scratch: at('scratch'), hidden: [] };
  const run = (command, options = {}, limits = {}) =>
    runSandboxed(
      command,
      { ...sandbox, ...options },
      { timeoutMs: 60_000, signal: new AbortController().signal, ...limits },
    );
  return { root, at, sandbox, run };
}

export function setEnv(variables) {
  for (const [name, value] of Object.entries(variables)) {
    const before = process.env[name];
    cleanUp(() => (before === undefined ? delete process.env[name] : (process.env[name] = before)));
    process.env[name] = value;
  }
}
