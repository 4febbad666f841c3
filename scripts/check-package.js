// Installs longhaul in an empty folder, as a user would, and runs an agent there on the scripted model.
// It installs what `npm pack` makes of this build, or else its argument, such as a git URL.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { sequence, startScriptedModel, text, textOf, toolCall, toolResults } from '../dist/testing/index.js';

const root = fileURLToPath(new URL('..', import.meta.url));
const folder = mkdtempSync(join(tmpdir(), 'longhaul-package-'));
const announce = (request) => [text(`You rolled ${textOf(toolResults(request)[0].content)}.`)];
const model = await startScriptedModel(sequence([toolCall('roll_die', { sides: 6 })], announce));
const inherited = Object.entries(process.env).filter(
  ([name]) => !/^(LONGHAUL_|TEMPORAL_(?!CLI_PATH)|OTEL_)/.test(name),
);
const env = { ...Object.fromEntries(inherited), ANTHROPIC_API_KEY: 'scripted', ANTHROPIC_BASE_URL: model.url };

const run = async (program, ...args) => (await promisify(execFile)(program, args, { cwd: folder, env })).stdout;
const longhaul = (...args) => run(join(folder, 'node_modules/.bin/longhaul'), ...args);

async function pack() {
  const [{ filename, files }] = JSON.parse(await run('npm', 'pack', root, '--json'));
  const expected = /^(dist\/|docs\/|(package\.json|README\.md|CHANGELOG\.md|LICENSE)$)/;
  assert.deepEqual(
    files.filter(({ path }) => !expected.test(path)),
    [],
  );
  return `./${filename}`;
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
  const manual = readFileSync(join(root, 'docs/testing.md'), 'utf8');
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
  await run('npm', 'pkg', 'set', 'type=module');
  await run('npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', 'jest', '@swc/core', '@swc/jest');
  await run(process.execPath, '--experimental-vm-modules', 'node_modules/jest/bin/jest.js');
}

try {
  writeFileSync(join(folder, 'package.json'), '{}');
  await run('npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', process.argv[2] ?? (await pack()));
  await longhaul('init');
  const answer = await longhaul('run', 'Roll a die.').finally(() => longhaul('down'));
  assert.match(answer, /^You rolled [1-6]\.\n$/);
  await checkEntryPoints();
  await checkFirstTest();
  console.log('The package installs, and runs an agent.');
} finally {
  await model.close();
  rmSync(folder, { recursive: true });
}
