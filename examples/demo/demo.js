// Runs the shop agent through the real command, and kills its worker in the middle of a payment.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const command = here('../../dist/cli/main.js');
const cwd = mkdtempSync(join(tmpdir(), 'longhaul-demo-'));
const charges = join(cwd, 'charges.txt');
// The demo stays off any Temporal service or home that this shell is set up for.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(LONGHAUL_|TEMPORAL_(?!CLI_PATH))/.test(name)),
);
const longhaul = (...args) => execFileSync(process.execPath, [command, ...args], { cwd, env, encoding: 'utf8' });
const say = (words) => console.error(`\n*** ${words}\n`);

process.on('SIGINT', () => process.exit(130));
process.on('exit', () => {
  longhaul('down');
  rmSync(cwd, { recursive: true });
});

say('The model is scripted, and its costs are made up. Temporal, the worker, the SDKs and the tools are real.');
const args = ['run', 'Take payment for order A-1042.', '--config', here('longhaul.config.ts')];
const run = spawn(process.execPath, [command, ...args], { cwd, env, stdio: ['ignore', 'inherit', 'inherit'] });
const ended = once(run, 'exit');

while (!existsSync(charges)) {
  if (run.exitCode !== null) process.exit(1);
  await sleep(100);
}
await sleep(1000);
const { pid } = JSON.parse(longhaul('status', '--json')).worker;
process.kill(pid, 'SIGKILL');
say(`kill -9 ${pid}: the worker dies after the charge, and before its result is recorded.`);

const [code] = await ended;
const times = readFileSync(charges, 'utf8').trim().split('\n').length;
say(`Charges on the card: ${times}.`);
if (process.stdin.isTTY) {
  console.error('The link above shows the run in the Temporal UI. Press Enter to stop the server.');
  await once(process.stdin, 'data');
}
process.exit(code === 0 && times === 1 ? 0 : 1);
