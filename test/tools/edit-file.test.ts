import { chmodSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { noteSecret } from '../../src/settings/secrets.js';
import { editFile } from '../../src/tools/index.js';
import { folderWith, toolError, use } from './support.js';

function fileWith(bytes) {
  const root = folderWith({ 'a.txt': bytes, '.env': 'A=b' });
  const path = join(root, 'a.txt');
  const edit = (old, replacement, more) => use(editFile({ root }), { path: 'a.txt', old, new: replacement, ...more });
  return { root, path, edit, bytes: () => readFileSync(path) };
}

test.each([
  ['LF', (text) => `café\n${text}\nend`],
  ['CRLF', (text) => `a\n\n${text}\nend\n`.replaceAll('\n', '\r\n')],
  ['CR', (text) => `a\n${text}\n`.replaceAll('\n', '\r')],
  ['mixed ends', (text) => `a\nb\r\r\n${text.replaceAll('\n', '\r\n')}\r\nc\rd\n`],
  ['a BOM', (text) => `\ufeff${text}\n`],
  ['UTF-16LE', (text) => Buffer.from(`\ufeff\ud800😀\n${text}\n`.replaceAll('\n', '\r\n'), 'utf16le')],
  ['UTF-16BE', (text) => Buffer.concat([Buffer.from(`\ufeff${text}\n`, 'utf16le').swap16(), Buffer.of(7)])],
  ['invalid bytes', (text) => Buffer.concat([Buffer.of(0xe9, 0xed, 0xa0, 0x80), Buffer.from(`💀\n${text}`)])],
])('an edit keeps %s', async (_, bytesWith) => {
  const file = fileWith(bytesWith('one\ntwo'));
  await file.edit('one\ntwo', 'é $&\n2\n3');
  await file.edit('3', '3\n4');
  expect(file.bytes()).toEqual(Buffer.from(bytesWith('é $&\n2\n3\n4')));
});

test('it keeps the mode, and shows the changed lines', async () => {
  const file = fileWith('a\r\nb\r\nb\r\n');
  chmodSync(file.path, 0o751);
  expect(await file.edit('\nb', '\nc', { all: true })).toMatch(/2 places[^]*\n2: c$/);
  expect([file.bytes().toString(), statSync(file.path).mode & 0o777]).toEqual(['a\r\nc\r\nc\r\n', 0o751]);
});

test.each([
  ['if (a) {\n  return 1;', /line 2 differs only in indentation:\n2: if \(a\) {\n3: \treturn 1;/],
  ['}\nxxx', /line 4 differs only in the spaces at the ends/],
  ['RETURN 1', /line 3 differs only in letter case/],
  ['if (a) {\n\treturn 2;', /starts at line 2, and differs from line 3 on:\n3: \treturn 1;/],
  ['zebra', /Nothing in the file is like it/],
  ['zebra', /line 1, so the edit may be applied already/, 'start'],
  ['xx', /2 times, at lines 5, 5/],
  ['start', /are the same/, 'start'],
])('a failed match of %j says why', async (old, reason, replacement = 'other') => {
  const text = 'start\nif (a) {\n\treturn 1;\n} \nxxx\n';
  const file = fileWith(text);
  await expect(file.edit(old, replacement)).rejects.toMatchObject(toolError(reason));
  expect(file.bytes().toString()).toBe(text);
});

test('a secret is neither matched, shown nor overwritten', async () => {
  noteSecret('made-up-4711-secret');
  const file = fileWith('token = made-up-4711-secret\n');
  const fail = (old) => file.edit(old, 'x').catch(({ message }) => message);
  expect(await fail('token = made-up-4')).toBe(await fail('token = made-up-5'));
  expect(await fail('token = [redacted]')).toMatch(/stands for a secret/);
  expect(await file.edit('token', 'key')).toMatch(/1: key = \[redacted]$/);
  expect(file.bytes().toString()).toBe('key = made-up-4711-secret\n');
});

test('it refuses what read_file refuses', async () => {
  const { root, edit } = fileWith(`a\nAGE-SECRET-KEY-1${'A'.repeat(58)}`);
  symlinkSync(fileWith('a').path, join(root, 'link'));
  const reasons = { 'a.txt': /private key/, '.env': /private/, link: /outside/, '.': /folder/, none: /no such/ };
  for (const [path, reason] of Object.entries(reasons)) {
    await expect(edit('a', 'b', { path })).rejects.toMatchObject(toolError(reason));
  }
});
