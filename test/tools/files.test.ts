import { execFileSync } from 'node:child_process';
import { chmodSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { readDirective } from '../../src/agent/returns.js';
import { editFile, listFiles, readFile, writeFile } from '../../src/tools/index.js';
import { cleanUp, folderWith, readPages, PNG, toolError, use } from './support.js';

const SECRETS = ['.env', '.env.local', '.ENV.Production', 'app/.envrc', 'prod.env', '.longhaul/db', '.LongHaul/db'];

function guardedProject() {
  const secrets = Object.fromEntries(SECRETS.map((path) => [`root/${path}`, 'secret']));
  const top = folderWith({ ...secrets, 'root/app/a.txt': 'hello', 'root/..b': 'dots', 'root-2/x': 'secret' });
  const root = join(top, 'root');
  const links = { out: '../root-2', env: '.env', state: '.longhaul', dangling: '../root-2/new', loop: 'loop' };
  for (const [name, target] of Object.entries({ ...links, fine: 'app/a.txt', self: '.' })) {
    symlinkSync(target, join(root, name));
  }
  return { root, outside: join(top, 'root-2') };
}

describe('the root', () => {
  const paths = [...SECRETS, '../root-2/x', 'out/x', 'out/new/x', 'env', 'state/db', 'state/new', 'dangling', 'loop'];
  test.each([...paths, 'dangling/x', 'app/../.env', 'new/.env', 'a\0b'])('keeps %j from every tool', async (path) => {
    const { root, outside } = guardedProject();
    for (const tool of [readFile, listFiles, writeFile]) {
      const refusal = toolError(/outside|private|leads nowhere|NUL/);
      await expect(use(tool({ root }), { path, content: 'x' })).rejects.toMatchObject(refusal);
    }
    expect(readdirSync(outside)).toEqual(['x']);
  });

  test('admits absolute paths, links and odd names that stay inside', async () => {
    const { root } = guardedProject();
    const tool = readFile({ root: join(root, 'self') });
    const read = (path) => use(tool, { path });
    expect(await Promise.all(['fine', join(root, 'app/a.txt'), '..b'].map(read))).toEqual(['hello', 'hello', 'dots']);
  });

  test.each([
    '.env.example',
    '.env.local.example',
    'app/.env.sample',
    '.env-template',
    '.ENV.dist',
    '.envrc.example',
    'example.env',
    'db.sample.env',
    '.dev.vars.example',
    '.env.d.ts',
  ])('admits the template %s', async (path) => {
    const root = folderWith({ [path]: 'URL=' });
    await use(editFile({ root }), { path, old: 'URL=', new: 'PORT=' });
    expect(await use(readFile({ root }), { path })).toBe('PORT=');
    expect(await use(listFiles({ root }), { depth: 2 })).toContain(path);
  });

  test.each([
    '.env.example.com',
    'example.com.env',
    'counterexample.env',
    '.env.example.local',
    '.aws/.env.example',
    '.env.example/.env',
    'link/.env.example',
  ])('takes %s for no template', async (path) => {
    const root = folderWith({ '.env.local': 'secret', 'link/a': '' });
    symlinkSync('../.env.local', join(root, 'link/.env.example'));
    await expect(use(readFile({ root }), { path })).rejects.toMatchObject(toolError(/private/));
  });

  test.each([
    ['Screenshot at 9.41\u202fAM.txt', 'Screenshot at 9.41 AM.txt'],
    ['My\u00a0notes/a\u3000b', 'My notes/a b'],
    ['cafe\u0301 menu', 'caf\u00e9\u00a0menu'],
  ])('finds %j as it is typed', async (name, path) => {
    const root = folderWith({ [name]: 'one' });
    await use(editFile({ root }), { path, old: 'one', new: 'two' });
    expect(await use(readFile({ root }), { path })).toBe('two');
    await use(writeFile({ root }), { path, content: 'three' });
    expect([readFileSync(join(root, name), 'utf8'), readdirSync(root).length]).toEqual(['three', 1]);
  });

  test('prefers the exact name, and does not guess between two that look alike', async () => {
    const root = folderWith({ 'a b': 'plain', 'a\u00a0b': '', 'c\u00a0d': '', 'c\u202fd': '' });
    expect(await use(readFile({ root }), { path: 'a b' })).toBe('plain');
    await expect(use(readFile({ root }), { path: 'c d' })).rejects.toMatchObject(toolError(/u00a0d" or "c\\u202fd/));
  });

  test('hides the file that .env links to, and a state folder of another name', async () => {
    const root = folderWith({ keys: 'secret', 'data/db': 'secret' });
    symlinkSync('keys', join(root, '.env'));
    process.env.LONGHAUL_HOME = join(root, 'data');
    cleanUp(() => delete process.env.LONGHAUL_HOME);
    expect(await use(listFiles({ root }))).toBe('[The folder is empty.]');
  });
});

describe('read_file', () => {
  const read = (content, name = 'file') => use(readFile({ root: folderWith({ [name]: content }) }), { path: name });

  test('reads a file with a BOM, in UTF-16 or with CRLF like a clean one', async () => {
    const saved = '\ufeffسلام\r\nмир\r\n';
    const utf16 = () => Buffer.from(saved, 'utf16le');
    for (const bytes of [saved, utf16(), utf16().swap16()]) expect(await read(bytes)).toBe('سلام\nмир\n');
  });

  test('gives every character once across its pages', async () => {
    const texts = fc.string({ unit: fc.constantFrom('a', 'я', '😀', '\n'), minLength: 1, maxLength: 40, size: 'max' });
    const property = fc.asyncProperty(texts, fc.integer({ min: 1, max: 20 }), async (text, pageSize) => {
      const pages = await readPages(readFile({ root: folderWith({ text }), pageSize }), { path: 'text' });
      expect(pages.join('')).toBe(text);
      expect(pages.every((page) => page.isWellFormed())).toBe(true);
    });
    await fc.assert(property, { seed: 1, numRuns: 25 });
  });

  test('pages one long line, and reads only the start of a huge file', async () => {
    const line = '€'.repeat(120_000);
    const root = folderWith({ line });
    expect((await readPages(readFile({ root }), { path: 'line' })).join('')).toBe(line);
    await expect(use(readFile({ root }), { path: 'line', offset: 1e6 })).rejects.toMatchObject(toolError(/120000/));
    truncateSync(join(root, 'line'), 3e9);
    expect(await use(readFile({ root }), { path: 'line' })).toMatch(/^€+\n.*offset 50000/);
  });

  test('knows images and PDFs by content, not by name', async () => {
    const source = { type: 'base64', media_type: 'image/png', data: PNG.toString('base64') };
    expect(readDirective(await read(PNG, 'photo.jpg')).blocks).toEqual([{ type: 'image', source }]);
    expect(readDirective(await read('%PDF-1.4\n%%EOF')).blocks[0].source.media_type).toBe('application/pdf');
    expect(await read('GIFT ideas', 'notes.gif')).toBe('GIFT ideas');
    expect(readDirective(await read(Buffer.concat([PNG], 12e6))).blocks[0].type).toBe('image');
    await expect(read(Buffer.concat([Buffer.from('%PDF-1.4')], 11e6))).rejects.toMatchObject(toolError(/limit/));
  });

  test('says why it cannot read a pipe, a folder, a binary or a missing file', async () => {
    const root = folderWith({ 'folder/binary': Buffer.from([1, 0, 2]), empty: '' });
    execFileSync('mkfifo', [join(root, 'pipe')]);
    const reasons = { pipe: /is a pipe/, folder: /is a folder/, 'folder/binary': /is a binary/, gone: /no such file/ };
    for (const [path, reason] of Object.entries(reasons)) {
      await expect(use(readFile({ root }), { path })).rejects.toMatchObject(toolError(reason));
    }
    expect(await use(readFile({ root }), { path: 'empty' })).toBe('[The file is empty.]');
  });
});

describe('list_files', () => {
  test('lists only what may be read, and enters no link', async () => {
    const listing = await use(listFiles({ root: guardedProject().root }), { depth: 9 });
    expect(listing).toBe('..b (4 bytes)\napp/\napp/a.txt (5 bytes)\nfine (5 bytes)\nself/\n');
  });

  test('lists one level unless asked, in pages, and node_modules only by name', async () => {
    const tool = listFiles({ root: folderWith({ 'a/b': '', 'node_modules/c': '', 'x\ny': '' }), pageSize: 10 });
    const list = async (input) => (await readPages(tool, input)).join('');
    expect(await list({})).toBe('a/\nnode_modules/\n"x\\ny" (0 bytes)\n');
    expect(await list({ depth: 2 })).toMatch(/^a\/\na\/b .*\nnode_modules\/\n"x/);
    expect(await list({ path: 'node_modules' })).toBe('node_modules/c (0 bytes)\n');
  });
});

describe('write_file', () => {
  test('creates folders, and replaces a file in one step, keeping its mode and the links to it', async () => {
    const root = folderWith();
    const file = join(root, 'a/run.sh');
    expect(await use(writeFile({ root }), { path: 'a/run.sh', content: 'old' })).toMatch(/^Created/);
    chmodSync(file, 0o750);
    symlinkSync(file, join(root, 'link'));
    const before = statSync(file);
    expect(await use(writeFile({ root }), { path: 'link', content: 'новый' })).toMatch(/^Replaced/);
    expect([readFileSync(file, 'utf8'), statSync(file).mode]).toEqual(['новый', before.mode]);
    expect(statSync(file).ino).not.toBe(before.ino);
    expect([lstatSync(join(root, 'link')).isSymbolicLink(), readdirSync(join(root, 'a'))]).toEqual([true, ['run.sh']]);
  });

  test('keeps the old text when there is no room for the new', () => {
    const cwd = folderWith({ notes: 'old' });
    const script = `
      const { writeFile } = await import(process.argv[1]);
      await writeFile().run({ path: 'notes', content: 'x'.repeat(9999) }, {}).catch(({ message }) => console.log(message));`;
    const tools = new URL('../../dist/tools/index.js', import.meta.url).href;
    const node = [process.execPath, '--input-type=module', '-e', script, tools];
    expect(String(execFileSync('sh', ['-c', 'ulimit -f 1; exec "$@"', 'sh', ...node], { cwd }))).toMatch(/too large/);
    expect([readdirSync(cwd), readFileSync(join(cwd, 'notes'), 'utf8')]).toEqual([['notes'], 'old']);
  });

  test.each(['.', 'pipe', 'new/'])('does not replace %s with a file', async (path) => {
    const root = folderWith();
    execFileSync('mkfifo', [join(root, 'pipe')]);
    await expect(use(writeFile({ root }), { path, content: '' })).rejects.toMatchObject(toolError(/not a file/));
  });
});
