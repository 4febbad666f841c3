import { execFile } from 'node:child_process';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { embeddedStatus, stopEmbedded } from '../../dist/embedded/index.js';
import { settingsFrom } from '../../dist/settings/settings.js';
import { timed, watchMemory } from './sampling.js';

export const COMMAND = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
export const AGENTS = fileURLToPath(new URL('../contenders/agents.js', import.meta.url));
export const PROGRAMS = fileURLToPath(new URL('../contenders/programs.js', import.meta.url));

/** Runs `longhaul` to its end, and gives what it printed as its result. */
export async function runCommand(lab, args, { cwd = lab.directory, env, onSpawn } = {}) {
  const options = { cwd, env: { ...lab.env, ...env }, maxBuffer: Infinity, timeout: 600_000 };
  const finished = promisify(execFile)(process.execPath, [COMMAND, ...args], options);
  lab.defer(() => finished.child.kill('SIGKILL'));
  onSpawn?.(finished.child.pid);
  return (await finished).stdout.trim();
}

/** Like `runCommand`, with the command's time and its peak memory. */
export async function watchCommand(lab, args, options) {
  let readPeak;
  const onSpawn = (pid) => (readPeak = watchMemory(lab, pid));
  const { value, ms } = await timed(() => runCommand(lab, args, { ...options, onSpawn }));
  return { printed: value, seconds: ms / 1000, megabytes: readPeak() };
}

/** A user's directory with a config, served by the embedded service. */
export function newProject(lab) {
  const cwd = mkdtempSync(join(lab.directory, 'project-'));
  writeFileSync(join(cwd, 'package.json'), JSON.stringify({ type: 'module' }));
  writeFileSync(join(cwd, 'longhaul.config.ts'), `export { default } from ${JSON.stringify(AGENTS)};\n`);
  const settings = settingsFrom({}, { home: join(cwd, '.longhaul') });
  const project = {
    longhaul: (...args) => runCommand(lab, args, { cwd }),
    status: () => embeddedStatus(settings),
    stop: () => stopEmbedded(settings),
  };
  lab.defer(project.stop);
  return project;
}
