import { readdir, realpath, stat } from 'node:fs/promises';
import { isAbsolute, join, relative, sep } from 'node:path';
import pLimit from 'p-limit';
import { errorMessage, UsageError } from '../common/errors.js';
import { checkAttachment, loadAttachment } from './attach.js';
import { fillLabels, listLabelColumns } from './labels.js';
import { type Row, type RowOptions, type Rows, tooMany } from './rows.js';
import { checkNames, fillTemplate, listPlaceholders } from './template.js';

const FILES_IN_FLIGHT = 4;
const FLAWS_SHOWN = 10;

/** Windows and Office hide their own files by an attribute, which a copy of the folder loses. */
const isHidden = (name: string) => /^(\.|~\$|(thumbs\.db|desktop\.ini|__MACOSX)$)/i.test(name);

export async function openFolder(folder: string, options: RowOptions): Promise<Rows> {
  const { template, key = 'file', labels, maxRows } = options;
  if (!template) throw new UsageError(`${folder} is a folder. Give a prompt that says what to do with each file.`);
  checkNames(folder, [...listPlaceholders(template), key, ...listLabelColumns(labels)], ['file']);
  const files = await listFiles(folder, maxRows);
  if (files.length === 0) throw new UsageError(`${folder} has no files that are not hidden. Name another folder.`);
  await checkFiles(folder, files);

  const read = async (file: string): Promise<Row> => ({
    key: file,
    prompt: fillTemplate(template, { file }),
    attachment: await loadAttachment(join(folder, file)),
    context: { file },
    labels: fillLabels(labels, { file }),
  });
  async function* readAhead() {
    const reading: Promise<Row>[] = [];
    for (const file of files) {
      const row = read(file);
      // A failure is thrown when its turn comes.
      row.catch(() => {});
      if (reading.push(row) === FILES_IN_FLIGHT) yield* reading.splice(0, 1);
    }
    yield* reading;
  }
  const table = { columns: ['file'], key: 'file', template };
  return { table, count: files.length, rows: { [Symbol.asyncIterator]: readAhead } };
}

async function checkFiles(folder: string, files: string[]): Promise<void> {
  const findFlaw = (file: string) => checkAttachment(join(folder, file)).then(() => [], errorMessage);
  const flaws = (await pLimit(FILES_IN_FLIGHT).map(files, findFlaw)).flat();
  if (flaws.length === 0) return;
  const more = flaws.length > FLAWS_SHOWN ? [`${flaws.length - FLAWS_SHOWN} more files cannot be sent.`] : [];
  throw new UsageError([...flaws.slice(0, FLAWS_SHOWN), ...more, `Fix or move what is in ${folder}.`].join('\n'));
}

/** Gives sorted paths from the folder, with `/`. */
async function listFiles(folder: string, limit: number): Promise<string[]> {
  const root = await realpath(folder);
  const files: string[] = [];

  async function walk(directory: string, prefix: string, above: string[]): Promise<void> {
    const entries = await readdir(directory, { withFileTypes: true }).catch((error: unknown) => {
      throw new UsageError(`Cannot read ${join(folder, prefix)}: ${errorMessage(error)}.`);
    });
    for (const entry of entries.filter(({ name }) => !isHidden(name))) {
      const isLink = entry.isSymbolicLink();
      const path = isLink ? await followLink(root, join(directory, entry.name)) : join(directory, entry.name);
      if (!path || above.includes(path)) continue;
      if ((isLink ? await stat(path) : entry).isDirectory())
        await walk(path, `${prefix}${entry.name}/`, [...above, path]);
      else if (files.push(prefix + entry.name) > limit) throw tooMany(folder, limit, 'files');
    }
  }
  await walk(root, '', [root]);
  return files.toSorted();
}

/** Gives a link's target, unless it is missing, hidden or outside the root. A step up counts as a hidden name. */
async function followLink(root: string, link: string): Promise<string | undefined> {
  const target = await realpath(link).catch(() => undefined);
  const way = relative(root, target ?? root);
  return isAbsolute(way) || way.split(sep).some(isHidden) ? undefined : target;
}
