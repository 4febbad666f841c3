// Follows the tutorial in an empty folder, and then checks the package that it has installed there.
// It installs what `npm pack` makes of this build, or else its argument, such as a git URL.
import assert from 'node:assert/strict';
import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { followTutorial } from './tutorial.js';

const root = fileURLToPath(new URL('..', import.meta.url));
const parent = mkdtempSync(join(tmpdir(), 'longhaul-package-'));
const folder = join(parent, 'shop');
const inherited = Object.entries(process.env).filter(
  ([name]) => !/^(LONGHAUL_|TEMPORAL_(?!CLI_PATH)|OTEL_|ANTHROPIC_)/.test(name),
);
const env = { ...Object.fromEntries(inherited), npm_config_prefer_offline: 'true', npm_config_audit: 'false' };

const run = async (program, ...args) => (await promisify(execFile)(program, args, { cwd: folder, env })).stdout;
const bin = join(folder, 'node_modules/.bin/longhaul');

function pack() {
  const [{ filename, files }] = JSON.parse(execFileSync('npm', ['pack', root, '--json'], { cwd: parent }));
  const expected = /^(dist\/|docs\/|starter\/|(package\.json|README\.md|CHANGELOG\.md|LICENSE)$)/;
  assert.deepEqual(
    files.filter(({ path }) => !expected.test(path)),
    [],
  );
  return join(parent, filename);
}

/** The console has its page, shows the run only to one who has the token, and ends when it is told to. */
async function checkConsole() {
  const child = spawn(bin, ['console', '--json'], { cwd: folder, env, stdio: ['ignore', 'pipe', 'inherit'] });
  const ended = once(child, 'exit');
  try {
    const [line] = await Promise.race([once(child.stdout, 'data'), ended.then(() => assert.fail('No console.'))]);
    const url = new URL(JSON.parse(line).url);
    const get = (path, headers) => fetch(new URL(path, url), { headers });
    for (const path of ['/', '/app.js', '/app.css']) assert.equal((await get(path)).status, 200, path);
    assert.equal((await get('/api/runs')).status, 401);
    const authorization = `Bearer ${url.hash.replace('#token=', '')}`;
    const list = async () => (await (await get('/api/runs', { authorization })).json()).runs;
    // The server's list lags behind a run.
    for (const deadline = Date.now() + 60_000; Date.now() < deadline && (await list()).length === 0;) await sleep(100);
    assert.equal((await list())[0]?.agent, 'support');
  } finally {
    child.kill();
  }
  assert.deepEqual(await ended, [0, null]);
}

/** Every entry point loads, and its declarations check without our development dependencies. */
async function checkEntryPoints() {
  const { exports } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  const names = Object.keys(exports).filter((path) => !path.endsWith('.json'));
  const imports = names.map((path, index) => `export * as entry${index} from '${join('longhaul', path)}';`).join('\n');
  for (const file of ['entries.mjs', 'entries.mts']) writeFileSync(join(folder, file), imports);
  await run(process.execPath, 'entries.mjs');
  const options = '--noEmit --strict --module nodenext --target es2023 --types node'.split(' ');
  const checking = run(join(root, 'node_modules/.bin/tsc'), ...options, 'entries.mts', 'longhaul.config.ts');
  const complaints = await checking.catch((error) => error.stdout || error.message);
  // Temporal's own declarations do not check against every version of Node's.
  const ours = complaints.split('\n').filter((line) => /^(?!node_modules\/(?!longhaul\/))\S/.test(line));
  assert.deepEqual(ours, []);
}

/** The manual's first test passes, with the jest settings that the manual gives. */
async function checkFirstTest() {
  const manual = readFileSync(join(root, 'docs/debugging.md'), 'utf8');
  const [test, config] = [...manual.matchAll(/^```js\n([^]*?)^```/gm)].map((match) => match[1]);
  const agent = `
    import { defineAgent, defineTool } from 'longhaul';
    import { z } from 'zod';
    const refund = defineTool({
      name: 'refund',
      description: 'Refund an order.',
      inputSchema: z.object({ cents: z.int() }),
      needsApproval: true,
      run: ({ cents }, { context }) => \`Refunded \${cents} for \${context.tenant}\`,
    });
    export const agent = defineAgent({ name: 'support', tools: [refund] });`;
  const files = { 'agent.ts': agent, 'agent.test.ts': test, 'jest.config.js': config };
  for (const [name, code] of Object.entries(files)) writeFileSync(join(folder, name), code);
  await run('npm', 'install', 'jest', '@swc/core', '@swc/jest');
  await run(process.execPath, '--experimental-vm-modules', 'node_modules/jest/bin/jest.js', 'agent.test.ts');
}

try {
  await followTutorial(join(root, 'docs/tutorial.md'), { folder: parent, source: process.argv[2] ?? pack(), env });
  assert.equal(readFileSync(join(folder, 'refunds.txt'), 'utf8'), '1042 $180\n1313 $25\n2001 $40\n');
  await checkConsole();
  await checkEntryPoints();
  await checkFirstTest();
  console.log('The package installs, the tutorial works, and the console is served.');
} finally {
  if (existsSync(bin)) await run(bin, 'down');
  rmSync(parent, { recursive: true });
}
