// Runs commands in a workspace in the folder given, which is a small disk, and prints how each one ended.
import { execSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createWorkspace } from '../../../dist/tools/workspace/create.js';
import { Store } from '../../../dist/tools/workspace/store.js';

const [source, directory, ...commands] = process.argv.slice(2);
const { signal } = new AbortController();
const host = { directory, hidden: [] };
const files = { ...(await createWorkspace('a'.repeat(32), source, host, signal)), ...host };
const folder = join(directory, files.id);
const sh = (command) => execSync(`${command}; true`, { cwd: join(folder, 'work/files'), encoding: 'utf8' });

const endings = [];
for (const command of commands) {
  // This leaves what a worker does that dies in mid-command.
  if (command.endsWith('; crash')) {
    writeFileSync(join(folder, 'current'), '');
    endings.push(sh(command));
    continue;
  }
  const { value, snapshot } = await new Store(files, signal)
    .change(() => sh(command))
    .catch((error) => ({ value: error.message }));
  files.snapshot = snapshot ?? files.snapshot;
  endings.push(value);
}
console.log(JSON.stringify(endings));
