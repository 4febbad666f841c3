import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { openRows } from '../../src/table/index.js';

export const root = mkdtempSync(join(tmpdir(), 'longhaul-rows-'));
afterAll(() => rmSync(root, { recursive: true }));

export function write(name, bytes) {
  mkdirSync(dirname(join(root, name)), { recursive: true });
  writeFileSync(join(root, name), bytes);
}
export async function open(name, options = {}) {
  const { rows: stream, ...rest } = await openRows(join(root, name), { maxRows: 10_000, ...options });
  const rows = [];
  for await (const row of stream) rows.push(row);
  return { ...rest, rows, prompts: rows.map(({ prompt }) => prompt) };
}
export const read = (name, bytes, options) => (write(name, bytes), open(name, options));
export const refusal = (message) => ({ name: 'UsageError', message: expect.stringMatching(message) });
