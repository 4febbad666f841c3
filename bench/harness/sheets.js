// Inputs for `--each`. Every row and every file is a job whose first reply is the answer.
import { randomBytes } from 'node:crypto';
import { mkdtemp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'csv-stringify/sync';
import { newJobs } from './job.js';

export const FILE_BYTES = 1e6;

const BODY = 'Hello,\n\nthe "blue" lamp came today, but its shade is cracked. '.repeat(3);

/** A CSV of about 250 bytes a row, with quoted cells of several lines. `args` make a batch of it. */
export async function writeSheet(lab, rows) {
  const jobs = newJobs(rows, 0);
  const path = join(await mkdtemp(join(lab.directory, 'sheet-')), 'rows.csv');
  const records = jobs.map(({ id, prompt }) => ({ id, subject: prompt, body: BODY }));
  await writeFile(path, stringify(records, { header: true }));
  return { jobs, args: ['{{subject}} {{body}}', '--each', path, '--key', 'id'] };
}

/** A folder of PDFs, each different and full of noise. They are on disk once this resolves. */
export async function writeFolder(lab, files) {
  const folder = await mkdtemp(join(lab.directory, 'files-'));
  for (let n = 0; n < files; n++) {
    const bytes = randomBytes(FILE_BYTES);
    bytes.write('%PDF-1.7\n');
    bytes.write('%%EOF\n', FILE_BYTES - 6);
    await writeFile(join(folder, `${n}.pdf`), bytes, { flush: true });
  }
  return folder;
}
