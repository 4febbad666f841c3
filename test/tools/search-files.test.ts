import { execFileSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { noteSecret } from '../../src/settings/secrets.js';
import { searchFiles } from '../../src/tools/index.js';
import { folderWith, toolError, use } from './support.js';

const searcher = (root, options?) => (pattern, more?) => use(searchFiles({ root, ...options }), { pattern, ...more });
const hits = (...paths) => Object.fromEntries(paths.map((path) => [path, 'hit\n']));
const listed = (...paths) => paths.map((path) => `${path}:1: hit`).join('\n');

test('it honours the ignore files inside the root, and none above it', async () => {
  const inner = {
    ...hits('.github/a.yml', '.git/HEAD', 'a.log', 'out/b.js', 's[r]c/a.js', 's[r]c/b.log', 's[r]c/keep.log'),
    ...hits('s[r]c/made.js', 's[r]c/deep/made.js'),
    '.gitignore': '# logs\r\n*.log\r\nout/\r\n[',
    's[r]c/.gitignore': '!keep.log\n/made.js',
  };
  const files = Object.entries(inner).map(([path, text]) => [`.longhaul/copy/${path}`, text]);
  const search = searcher(join(folderWith({ '.gitignore': '*', ...Object.fromEntries(files) }), '.longhaul/copy'));
  const sources = ['s[r]c/a.js', 's[r]c/deep/made.js', 's[r]c/keep.log'];
  expect(await search('hit')).toBe(listed('.github/a.yml', ...sources));
  expect(await search('hit', { glob: '*' })).toBe(listed('.github/a.yml', ...sources));
  expect(await search('hit', { path: 's[r]c' })).toBe(listed(...sources));
  expect(await search('hit', { glob: '*.{yml,log}' })).toBe(listed('.github/a.yml', 's[r]c/keep.log'));
  expect(await search('hit', { path: 'out' })).toBe(listed('out/b.js'));
});

test('it follows no link, opens no pipe and shows nothing private', async () => {
  noteSecret('made-up-4711-secret');
  const key = `hit\nAGE-SECRET-KEY-1${'A'.repeat(58)}`;
  const root = folderWith({ ...hits('.env', '.ssh/a', 'a\nb', '-'), key, bin: 'hit\0', t: 'a=made-up-4711-secret' });
  symlinkSync(folderWith(hits('a')), join(root, 'link'));
  execFileSync('mkfifo', ['pipe', '.gitignore'], { cwd: root });
  const search = searcher(root);
  expect(await search('hit')).toBe(listed('-', '"a\\nb"'));
  expect(await search('made-up-4')).toMatch(/^No matches/);
  expect(await search('a=')).toBe('t:1: a=[redacted]');
  for (const [path, reason] of Object.entries({ link: /outside/, pipe: /pipe/, '.env': /private/, key: /key/ })) {
    await expect(search('hit', { path })).rejects.toMatchObject(toolError(reason));
  }
});

test('patterns, case, context and encodings', async () => {
  const search = searcher(folderWith({ '--x/a': '1-a\r\n--files\r\n\r\n', b: Buffer.from('\ufeffÉté', 'utf16le') }));
  expect(await search('--files$', { path: '--x', context: 1 })).toBe('--x/a-1- 1-a\n--x/a:2: --files\n--x/a-3- ');
  expect(await search('^été', { ignore_case: true })).toBe('b:1: Été');
  await expect(search('(')).rejects.toMatchObject(toolError(/not valid[^]*unclosed group/));
  await expect(search('a', { glob: '{' })).rejects.toMatchObject(toolError(/not valid/));
});

test('a result is bounded in count, line length and time', async () => {
  const root = folderWith({ a: 'hit\n'.repeat(9), b: `${'é'.repeat(9000)}needle${'y'.repeat(9000)}` });
  expect(await searcher(root, { maxMatches: 2 })('hit')).toMatch(/^a:1: hit\na:2: hit\n\[There is more/);
  expect(await searcher(root)('needle')).toMatch(/^b:1: …é{100}needley{194}…$/);
  await expect(searcher(root, { timeout: 1 })('hit')).rejects.toMatchObject(toolError(/took more than/));
});

describe('a glob', () => {
  const [inner, other] = ['packages/[api]/src/deep/x.ts', 'packages/[api]/y.ts'];
  const search = (more, pattern = 'hit') => searcher(folderWith(hits(inner, other, 'src/z.ts')))(pattern, more);

  test.each([
    ['.', './src/*.ts', ['src/z.ts']],
    ['.', 'src/', [inner, 'src/z.ts']],
    ['.', '!./packages/**', ['src/z.ts']],
    ['packages/[api]', 'src/**/*.ts', [inner]],
    ['./packages/[api]/', './src/**', [inner]],
    ['packages/[api]', './*.ts', [other]],
    ['packages/[api]', '{src,lib}/*/*.ts', [inner]],
    ['packages/[api]', 'packages/*/src/**', [inner]],
    ['packages/[api]', '!src/**', [other]],
    ['packages/[api]', '*.ts', [inner, other]],
  ])('starts from the root or from the path: %s, %s', async (path, glob, found) => {
    expect(await search({ path, glob })).toBe(listed(...found));
  });

  test('that fits no file is told apart from no match', async () => {
    expect(await search({ glob: 'lib/*.ts' })).toMatch(/^The glob lib\/\*\.ts fits no file/);
    expect(await search({ glob: 'src/*.ts' }, 'miss')).toMatch(/^No matches/);
  });
});
