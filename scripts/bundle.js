// The second half of the build, after the compiler.
import { existsSync } from 'node:fs';
import { readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { normalize } from 'node:path';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { build } from 'esbuild';
import { prebuiltBundle } from '../dist/common/dist.js';
import { bundlerPlugin, SHORT_STACKS, WORKFLOWS } from '../dist/worker/bundling.js';

const PAGE = 'web/console/static';

await removeStaleFiles();
await Promise.all([bundleWorkflows(), bundleEnvconfig(), bundlePage()]);

/** Emptying `dist` instead would take the files from under a worker that is running. */
async function removeStaleFiles() {
  for (const file of await readdir('dist', { recursive: true })) {
    const source = `src/${file.replace(/\.(d\.ts|js)$/, '.ts')}`;
    const isBundled = file === 'workflow-bundle.js' || file.startsWith(normalize(PAGE));
    if (!isBundled && ![source, source.replace(/\.ts$/, '.js')].some(existsSync))
      await rm(`dist/${file}`, { recursive: true, force: true });
  }
}

/** Bundling now saves every worker's start more than a second of webpack. */
async function bundleWorkflows() {
  const { code } = await bundleWorkflowCode({
    workflowsPath: WORKFLOWS,
    // Our modules hold no state of their own, so all runs share one copy.
    preloadModules: [SHORT_STACKS, WORKFLOWS],
    plugins: [bundlerPlugin],
    logger: new DefaultLogger('WARN'),
  });
  await writeFile(prebuiltBundle().codePath, code);
}

async function bundleEnvconfig() {
  const licence = await readFile('node_modules/@temporalio/envconfig/LICENSE', 'utf8');
  const require = "import { createRequire } from 'node:module';\nconst require = createRequire(import.meta.url);";
  await build({
    entryPoints: ['src/settings/envconfig.ts'],
    outfile: 'dist/settings/envconfig.js',
    bundle: true,
    platform: 'node',
    format: 'esm',
    // envconfig itself imports these private paths, which the SDK has since moved. No public path has what they export.
    alias: {
      '@temporalio/common/lib/internal-workflow': '@temporalio/common/internal/internal-workflow',
      '@temporalio/common/lib/internal-workflow/objects-helpers': '@temporalio/common/internal/internal-workflow',
    },
    external: ['@temporalio/common', 'smol-toml'],
    banner: { js: `/* @temporalio/envconfig\n\n${licence}*/\n${require}` },
  });
}

/** The console's page is served from the package, so it works offline. */
async function bundlePage() {
  const bundled = ['preact/LICENSE', '@preact/signals/LICENSE', 'p-limit/license', 'marked/LICENSE', 'diff/LICENSE'];
  const licences = await Promise.all(bundled.map((file) => readFile(`node_modules/${file}`, 'utf8')));
  await build({
    entryPoints: ['index.html', 'app.tsx', 'app.css'].map((file) => `src/web/console/page/${file}`),
    outdir: `dist/${PAGE}`,
    loader: { '.html': 'copy' },
    bundle: true,
    minify: true,
    format: 'esm',
    target: 'es2023',
    banner: {
      js: `/* Preact, its signals, p-limit, marked, diff, and @cfworker/json-schema (MIT)\n\n${licences.join('\n')}*/`,
    },
  });
}
