// Waits until the next run's command has added its line to CHANGELOG.md, and kills the worker before that command ends.
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

const COMMAND = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
const WORKSPACES = '.longhaul/workspaces';
const giveUpAt = Date.now() + 300_000;

const listCopies = () => (existsSync(WORKSPACES) ? readdirSync(WORKSPACES) : []);
const earlier = listCopies();

function hasNewLine(copy) {
  const path = `${WORKSPACES}/${copy}/work/files/CHANGELOG.md`;
  return !earlier.includes(copy) && existsSync(path) && readFileSync(path, 'utf8').includes('- Fix');
}

while (!listCopies().some(hasNewLine)) {
  if (Date.now() > giveUpAt) throw new Error('No run reached its command in five minutes, so nothing was killed.');
  await sleep(100);
}
const { pid } = JSON.parse(execFileSync(process.execPath, [COMMAND, 'status', '--json'])).worker;
process.kill(pid, 'SIGKILL');
console.error(`\n*** kill -9 ${pid}: the worker dies after the line is added, and before the command ends.\n`);
