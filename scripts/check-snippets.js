// Type-checks the examples, and each `ts` block of the manual as a module of its own, against the build.
import { spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';

// Inside the package, so that `longhaul` resolves through its own exports.
const SCRATCH = '.snippets';
const pages = ['README.md', 'CONTRIBUTING.md', ...readdirSync('docs').map((name) => `docs/${name}`)];

rmSync(SCRATCH, { recursive: true, force: true });
mkdirSync(`${SCRATCH}/docs`, { recursive: true });
for (const page of pages.filter((name) => name.endsWith('.md'))) {
  const text = readFileSync(page, 'utf8');
  for (const { index, 1: code } of text.matchAll(/^```ts\n([^]*?)^```/gm)) {
    const line = text.slice(0, index).split('\n').length;
    // Blank lines in front make an error's line number the page's.
    writeFileSync(`${SCRATCH}/${page}.${line}.ts`, `${'\n'.repeat(line)}${code}export {};\n`);
  }
}
const config = {
  extends: '../tsconfig.json',
  compilerOptions: { rootDir: '..', outDir: null, noEmit: true, noUnusedLocals: false },
  include: ['**/*.ts', '../examples/**/*.ts'],
  exclude: ['../examples/**/*.test.ts'],
};
writeFileSync(`${SCRATCH}/tsconfig.json`, JSON.stringify(config));
process.exitCode = spawnSync('npx', ['tsc', '--project', SCRATCH], { stdio: 'inherit' }).status ?? 1;
rmSync(SCRATCH, { recursive: true });
