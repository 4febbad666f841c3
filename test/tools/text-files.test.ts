import { generateKeyPairSync } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { listFiles, readFile, searchDocs, writeFile } from '../../src/tools/index.js';
import { keepLineEnds } from '../../src/tools/support/line-ends.js';
import { readPage } from '../../src/tools/support/paging.js';
import { isPrivatePath } from '../../src/tools/support/private-files.js';
import { cleanUp, folderWith, toolError, use } from './support.js';

function fileWith(bytes) {
  const root = folderWith({ 'a.txt': bytes });
  return {
    root,
    read: (offset) => use(readFile({ root }), { path: 'a.txt', offset }),
    write: (content) => use(writeFile({ root }), { path: 'a.txt', content }),
    bytes: () => readFileSync(join(root, 'a.txt')),
  };
}

describe('changing one word of a file', () => {
  test.each([
    ['LF', (word) => `café\n${word}\n`],
    ['CRLF', (word) => `café\r\n${word}\r\nend`],
    ['CR', (word) => `café\r${word}\r`],
    ['mixed ends', (word) => `\r\n\na\rb\r\r\n${word}\n\r\n\n${word}\r\nend\n`],
    ['a BOM', (word) => `\ufeff${word}\r\n`],
    ['UTF-16LE', (word) => Buffer.from(`\ufeff😀\r\n${word}\r\n`, 'utf16le')],
    ['UTF-16BE', (word) => Buffer.from(`\ufeff😀\n${word}\n`, 'utf16le').swap16()],
  ])('keeps %s', async (_, bytesWith) => {
    const file = fileWith(bytesWith('small'));
    await file.write((await file.read()).replaceAll('small', 'larger'));
    expect(file.bytes()).toEqual(Buffer.from(bytesWith('larger')));
  });

  test.each([
    ['Latin-1', Buffer.from('café', 'latin1')],
    ['Latin-1 far down', Buffer.from(`${'a'.repeat(200_000)}é.`, 'latin1')],
    ['UTF-16 without a BOM', Buffer.from('cafe', 'utf16le')],
  ])('is refused in %s', async (_, bytes) => {
    const file = fileWith(bytes);
    await expect(file.write('tea')).rejects.toMatchObject(toolError(/not replaced.*encoding/));
    expect(file.bytes().equals(bytes)).toBe(true);
  });

  test('does not put the mark of a redaction in place of a secret', async () => {
    process.env.SHOP_TOKEN = 'made-up-token-1';
    cleanUp(() => delete process.env.SHOP_TOKEN);
    await expect(fileWith('a made-up-token-1').write('b [redacted]')).rejects.toMatchObject(toolError(/secret/));
    expect(await fileWith('a name').write('a [redacted]')).toMatch(/^Replaced/);
  });
});

test('lines keep their ends when others are added or removed', () => {
  expect(keepLineEnds('new\na\nc\n\nd\nlast\n', 'a\r\nb\nc\r\n\nd\r\n')).toBe('new\r\na\r\nc\r\n\nd\r\nlast\r\n');
  expect(keepLineEnds('b\n\n', '\r\nb\r\n\n')).toBe('b\r\n\n');
  expect(keepLineEnds('a\r\nb\n', 'one line')).toBe('a\r\nb\n');
});

test('a file in another encoding is read with a notice', async () => {
  expect(await fileWith(Buffer.from('café.', 'latin1')).read()).toMatch(/^\[This file is not valid utf-8.*\]\ncaf�\.$/);
  expect(await fileWith('caf�').read()).toBe('caf�');
});

test('an offset in the middle of a character starts at that character', async () => {
  expect(await readPage(['a😀bcd'], 2, 3)).toMatch(/^😀b\n.*offset 4 /);
});

describe('credentials', () => {
  test.each(
    `.ssh/config home/.AWS/credentials .npmrc .npmrc.bak .git/config .git/modules/a/b/config .git-credentials .netrc
    .pypirc .pgpass .docker/config.json .kube/config .config/gh/hosts.yml .gnupg/a .cargo/credentials.toml .yarnrc.yml
    id_ed25519 config/master.key a.p12 terraform.tfstate.backup .zsh_history credentials.json`.split(/\s+/),
  )('%s is private', (path) => expect(isPrivatePath(path)).toBe(true));

  test.each(
    `.gitignore .git/HEAD .github/workflows/ci.yml config id_rsa.pub cert.pem src/credentials.ts src/secrets/index.ts
    keys.json docs/ssh.md aws/main.tf .docker/Dockerfile .config/app.json .environment order_history`.split(/\s+/),
  )('%s is ordinary', (path) => expect(isPrivatePath(path)).toBe(false));

  const key = String(generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' }));
  test.each([
    ['alone', key],
    ['in JSON', JSON.stringify({ private_key: key })],
    ['in UTF-16', Buffer.from(`\ufeff${key}`, 'utf16le')],
    ['across two reads', 'a'.repeat(65_520) + key],
  ])('a private key %s is refused under any name, and at any offset', async (_, bytes) => {
    const file = fileWith(bytes);
    await expect(file.read(bytes.length > 1000 ? 65_550 : 30)).rejects.toMatchObject(toolError(/private key/));
    await expect(file.write('')).rejects.toMatchObject(toolError(/private key/));
    expect(await use(searchDocs({ root: file.root }), { query: 'key' })).toMatch(/^No passage[^]*private key/);
  });

  test('a text that only mentions a key is read', async () => {
    const text = 'It starts with -----BEGIN PRIVATE KEY----- as in:\n-----BEGIN PRIVATE KEY-----\nMIIE...\n';
    const file = fileWith(text);
    expect(await file.read()).toBe(text);
    expect(await use(listFiles({ root: file.root }))).toMatch(/^a\.txt/);
  });
});

test('read_file reads a range of lines, and says how to go on', async () => {
  const root = folderWith({ a: `one\r\n\r\nthree\r\n${'x'.repeat(70_000)}\nfive`, empty: '' });
  const read = (input) => use(readFile({ root, pageSize: 20 }), { path: 'a', ...input });
  expect(await read({ end_line: 2 })).toBe('one\n\n[Lines 1 to 2 of 5. Call again with start_line 3 for more.]');
  expect(await read({ start_line: 3 })).toMatch(/^three\n\[Lines 3 to 3 of 5.*start_line 4/);
  expect(await read({ start_line: 4 })).toMatch(/^x{20}\n.*offset 34 /);
  expect(await read({ start_line: 5, end_line: 9 })).toBe('five\n[Lines 5 to 5 of 5.]');
  expect(await read({ path: 'empty', start_line: 1 })).toBe('[The file is empty.]');
  await expect(read({ start_line: 6 })).rejects.toMatchObject(toolError(/has 5 lines/));
  await expect(read({ start_line: 2, end_line: 1 })).rejects.toMatchObject(toolError(/before start_line/));
  await expect(read({ start_line: 2, offset: 1 })).rejects.toMatchObject(toolError(/not both/));
});
