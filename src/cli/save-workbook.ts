import { randomUUID } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { rename, rm, stat, writeFile } from 'node:fs/promises';
import type { BatchHandle } from '../client/index.js';
import { errorMessage, UsageError } from '../common/errors.js';
import { count } from '../common/text.js';
import { MAX_CELL_CHARS, SIGNATURE } from '../table/xlsx/write.js';
import type { CommonOptions } from './options.js';
import { note, printJson } from './output.js';
import { command } from './words.js';

/** The file appears whole or not at all. */
export async function saveWorkbook(batch: BatchHandle, file: string, { json }: CommonOptions): Promise<void> {
  if (!(await isReplaceable(file))) {
    throw new UsageError(`${file} exists, and may hold work of yours. Name another file, or delete that one first.`);
  }
  const shortened: string[] = [];
  const draft = `${file}.${randomUUID()}.tmp`;
  try {
    await writeFile(draft, batch.xlsx({ onShortened: (cell) => shortened.push(cell) }));
    await rename(draft, file);
  } catch (error) {
    await rm(draft, { force: true }).catch(() => {});
    if (!(error as NodeJS.ErrnoException).syscall) throw error;
    throw new UsageError(`Cannot write ${file}: ${errorMessage(error).replace(/,.*/s, '')}. Name another file.`);
  }
  if (json) printJson({ file, shortened });
  else note(`Wrote ${file}.`);
  if (shortened.length === 0) return;
  const cut = `Excel holds ${MAX_CELL_CHARS.toLocaleString('en')} characters in a cell, which shortens ${count(shortened.length, 'cell')}, first ${shortened[0]}.`;
  note(`${cut} For all of it: ${command('show', batch.id, '--csv')}`, 'yellow');
}

/** Only results that nobody has edited are replaced. The batch's own input is a likely slip. */
async function isReplaceable(file: string): Promise<boolean> {
  const stats = await stat(file).catch(() => undefined);
  if (!stats?.isFile() || stats.size === 0) return !stats || stats.isFile();
  const end = await createReadStream(file, { start: Math.max(stats.size - SIGNATURE.length, 0) }).toArray();
  return end.join('') === SIGNATURE;
}
