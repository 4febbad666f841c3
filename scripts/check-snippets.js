// Type-checks the examples, the starter, and each `ts` block of the manual as a module of its own, against the build.
import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { fileOf, findTokens, listPages } from './manual.js';

// Inside the package, so that `longhaul` resolves through its own exports.
const SCRATCH = '.snippets';

rmSync(SCRATCH, { recursive: true, force: true });
// The tutorial's files go on top of the starter.
cpSync('starter', `${SCRATCH}/docs/tutorial.md`, { recursive: true });
for (const page of listPages()) {
  const text = readFileSync(page, 'utf8');
  for (const block of findTokens(page, 'code').filter(({ lang }) => lang === 'ts')) {
    const line = text.slice(0, text.indexOf(block.raw)).split('\n').length;
    mkdirSync(`${SCRATCH}/${page}`, { recursive: true });
    // Blank lines in front make an error's line number the page's.
    writeFileSync(
      `${SCRATCH}/${page}/${fileOf(block) ?? `${line}.ts`}`,
      `${'\n'.repeat(line)}${block.text}\nexport {};\n`,
    );
  }
}
const config = {
  extends: '../tsconfig.json',
  compilerOptions: { rootDir: '..', outDir: null, noEmit: true, noUnusedLocals: false },
  include: ['**/*.ts', '../examples/**/*.ts', '../starter/*.ts'],
  exclude: ['../examples/**/*.test.ts'],
};
writeFileSync(`${SCRATCH}/tsconfig.json`, JSON.stringify(config));
process.exitCode = spawnSync('npx', ['tsc', '--project', SCRATCH], { stdio: 'inherit' }).status ?? 1;
rmSync(SCRATCH, { recursive: true });
