import { access, constants } from 'node:fs/promises';
import { z } from 'zod';
import { ToolError } from '../agent/errors.js';
import type { Tool } from '../agent/tool.js';
import { checkOptions } from '../common/options.js';
import { count } from '../common/text.js';
import { writeAtomically } from '../history/payloads/durable-files.js';
import { REDACTED } from '../settings/secrets.js';
import { builtIn, OVERRIDES, type Overrides, PLACE } from './support/built-in.js';
import { keepLineEnds, lineEndPattern } from './support/line-ends.js';
import { explainMiss, lineAt, showLines } from './support/near-miss.js';
import { type Place, placeFinder } from './support/place.js';
import { explainingFailure, Root } from './support/root.js';
import { maskSecrets, MAX_TEXT_BYTES, readWholeText } from './support/whole-text.js';

const MAX_LISTED = 20;

const textSchema = z.string().refine((text) => !text.includes('\0'), 'Text cannot hold a NUL character');
const inputSchema = z.object({
  path: z.string().min(1).max(4096).describe('Relative to the working folder, for example "src/main.py"'),
  old: textSchema.min(1).describe('The exact text to replace, with its indentation and without line numbers'),
  new: textSchema.describe('The text to put in its place'),
  all: z.boolean().default(false).describe('Replace every match. Otherwise there must be exactly one.'),
});
type Edit = z.output<typeof inputSchema>;

export interface EditFileOptions<Context = unknown> extends Overrides<typeof inputSchema> {
  /** Default: the working directory. */
  root?: Place<Context>;
}

/**
 * Replaces a piece of a text file of up to 10 MB, and keeps every other byte. `old` must match once, unless `all` is
 * set. Otherwise nothing changes, and the model is shown the matches or the nearest text. It needs approval.
 */
export function editFile<Context = unknown>(options: EditFileOptions<Context> = {}): Tool {
  checkOptions('editFile()', options, { ...OVERRIDES, root: PLACE });
  const { root = '.', ...overrides } = options;
  const findFolder = placeFinder('root', root);
  return builtIn(overrides, {
    name: 'edit_file',
    description:
      'Replace an exact piece of text in a file in the working folder. Give enough of the text around it to match ' +
      'only once. The rest of the file, its encoding and its line ends are kept.',
    inputSchema,
    needsApproval: true,
    run: (edit, { context }) =>
      explainingFailure(edit.path, async () => {
        const realPath = await (await Root.open(await findFolder(context))).locate(edit.path);
        const { text, encode, stats } = await readWholeText(realPath, edit.path);
        // A rename would replace a read-only file without complaint.
        await access(realPath, constants.W_OK);
        const { changed, summary } = applyEdit(text, edit);
        await writeAtomically(realPath, encode(changed), stats);
        return summary;
      }),
  });
}

/** Matches against the text as the model sees it, and changes the text as the file has it. */
function applyEdit(text: string, given: Edit): { changed: string; summary: string } {
  const lineEnd = lineEndPattern(text);
  const normalise = (part: string) => part.toWellFormed().replace(lineEnd, '\n');
  const edit = { ...given, old: normalise(given.old), new: normalise(given.new) };
  const seen = maskSecrets(text.replace(lineEnd, '\n'));
  const starts = findMatches(seen, edit);

  const locate = positionFinder(text);
  let [changed, done] = ['', 0];
  for (const start of starts) {
    const [from, to] = [locate(start), locate(start + edit.old.length)];
    const model = edit.old.includes('\n') ? text.slice(from.index, to.index) : from.lineEnd;
    changed += text.slice(done, from.index) + keepLineEnds(edit.new, model);
    done = to.index;
  }
  return { changed: changed + text.slice(done), summary: summarise(seen, starts, edit) };
}

function findMatches(seen: string, { path, old, new: replacement, all }: Edit): number[] {
  const refusal = (reason: string) => new ToolError(`${path} was not changed, because ${reason}`);
  if (old === replacement) throw refusal('"old" and "new" are the same.');
  if (seen.includes('\0') && (old + replacement).includes(REDACTED)) {
    throw refusal(`${REDACTED} stands for a secret in it. Edit the text before or after that, or ask the user.`);
  }
  const starts: number[] = [];
  for (let at = seen.indexOf(old); at >= 0; at = seen.indexOf(old, at + (all ? old.length : 1))) {
    if (starts.push(at) > MAX_LISTED && !all) break;
  }
  if (starts.length === 0) {
    const isUndecoded = old.includes('\ufffd') && !seen.isWellFormed();
    if (isUndecoded) throw refusal('\ufffd stands for bytes in another encoding. Edit the text before or after it.');
    throw refusal(`"old" was not found. ${explainMiss(seen, old, replacement)}`);
  }
  if (starts.length > 1 && !all) {
    const lines = starts.slice(0, MAX_LISTED).map((start) => lineAt(seen, start));
    const times = starts.length > MAX_LISTED ? `more than ${MAX_LISTED} times, first` : `${starts.length} times,`;
    throw refusal(`"old" matches ${times} at lines ${lines.join(', ')}. Add the text around one, or set "all".`);
  }
  if (seen.length + starts.length * (replacement.length - old.length) > MAX_TEXT_BYTES) {
    throw refusal(`it would grow past ${MAX_TEXT_BYTES} characters.`);
  }
  return starts;
}

/** Maps rising positions in the text with LF line ends to `text`, and gives the line end that is in use there. */
function positionFinder(text: string): (position: number) => { index: number; lineEnd: string } {
  const ends = text.matchAll(lineEndPattern(text));
  let [next, extra, last] = [ends.next().value, 0, '\n'];
  return (position) => {
    for (; next && next.index - extra < position; next = ends.next().value) {
      last = next[0];
      extra += last.length - 1;
    }
    return { index: position + extra, lineEnd: next?.[0] ?? last };
  };
}

function summarise(seen: string, starts: number[], edit: Edit): string {
  const lines = maskSecrets(seen.replaceAll(edit.old, () => edit.new)).split('\n');
  const first = lineAt(seen, starts[0] ?? 0);
  const shown = showLines(lines, first, edit.new.replace(/\n$/, '').split('\n').length);
  const which = starts.length > 1 ? 'The first' : 'It';
  return `Edited ${edit.path} in ${count(starts.length, 'place')}. ${which} now reads:\n${shown}`;
}
