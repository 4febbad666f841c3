import { stat } from 'node:fs/promises';
import { relative, sep } from 'node:path';
import { z } from 'zod';
import { ToolError } from '../agent/errors.js';
import type { Tool } from '../agent/tool.js';
import { Deadline } from '../common/deadline.js';
import { checkOptions, is } from '../common/options.js';
import { head, tail } from '../common/text.js';
import { builtIn, OVERRIDES, type Overrides, ownTimeout, PLACE } from './support/built-in.js';
import { lineEndPattern } from './support/line-ends.js';
import { type Place, placeFinder } from './support/place.js';
import { Ripgrep } from './support/ripgrep.js';
import { explainingFailure, Root } from './support/root.js';
import { maskSecrets, readWholeText, showMasked } from './support/whole-text.js';

const MAX_LINE_LENGTH = 300;
const MAX_RESULT_LENGTH = 30_000;
const NARROW = 'Narrow the pattern, the path or the glob.';
const NO_MATCHES = 'No matches. Ignored, private and binary files, links and files over 10 MB were not searched.';

const argument = z
  .string()
  .max(4096)
  .refine((text) => !text.includes('\0'), 'It cannot hold a NUL character');
const inputSchema = z.object({
  pattern: argument.min(1).describe("A regular expression in ripgrep's syntax, matched against each line"),
  path: argument.default('.').describe('A folder or a file, relative to the working folder'),
  glob: argument.optional().describe('Search only such files, for example "*.{ts,tsx}", "src/**" or "!*.md"'),
  ignore_case: z.boolean().default(false),
  context: z.int().min(0).max(20).default(0).describe('How many lines to show before and after each match'),
});
type Search = z.output<typeof inputSchema>;

export interface SearchFilesOptions<Context = unknown> extends Overrides<typeof inputSchema> {
  /** Default: the working directory. */
  root?: Place<Context>;
  /** The most matching lines in a result. Default 100. */
  maxMatches?: number;
}

/**
 * Searches with ripgrep for up to 30 s. It includes hidden files, and skips links, binary files, files over 10 MB and
 * what `.gitignore` names. To search an ignored folder, the model gives it as `path`.
 */
export function searchFiles<Context = unknown>(options: SearchFilesOptions<Context> = {}): Tool {
  checkOptions('searchFiles()', options, { ...OVERRIDES, root: PLACE, maxMatches: is.count });
  const { root = '.', maxMatches = 100, timeout = '30 seconds', ...overrides } = options;
  const findFolder = placeFinder('root', root);
  const limit = ownTimeout(timeout);
  return builtIn(overrides, {
    name: 'search_files',
    description:
      'Search the text of the files in the working folder. Each match comes as "path:line: text". ' +
      'What .gitignore names is searched only when given as the path.',
    inputSchema,
    idempotent: true,
    timeout: limit.attemptMs,
    run: (search, { context, signal }) =>
      explainingFailure(search.path, async () => {
        const opened = await Root.open(await findFolder(context));
        using deadline = new Deadline(limit.ms, signal);
        const lines = findLines(opened, search, maxMatches + 1, deadline.signal);
        return await collect(lines, maxMatches).catch((error: unknown) => {
          const isLate = deadline.signal.aborted && !signal.aborted;
          throw isLate ? new ToolError(`The search took more than ${limit.text}. ${NARROW}`) : error;
        });
      }),
  });
}

interface Line {
  text: string;
  isMatch: boolean;
}

/** ripgrep first picks the files, and then searches each one's text as `read_file` would show it. */
async function* findLines(root: Root, search: Search, most: number, signal: AbortSignal): AsyncGenerator<Line> {
  const [folder, start] = [await root.locate('.'), await root.locate(search.path)];
  const ripgrep = new Ripgrep(folder, signal);
  const matching = [`--regexp=${search.pattern}`, '--crlf', search.ignore_case ? '--ignore-case' : '--case-sensitive'];
  const showing = ['--line-number', '--column', '--text', `--context=${search.context}`, `--max-count=${most}`];
  const inner = relative(folder, start).replaceAll(sep, '/');
  const isFolder = (await stat(start)).isDirectory();
  const paths = isFolder ? await ripgrep.findFiles(matching, `./${inner}`, search.glob) : [inner];
  if (!paths) {
    const text = `The glob ${search.glob} fits no file in ${search.path}, so nothing was searched. Change it, or leave it out.`;
    return yield { text, isMatch: false };
  }

  for (const path of paths) {
    signal.throwIfAborted();
    const reading = root.locate(path).then((realPath) => readWholeText(realPath, path));
    const file = await (isFolder ? reading.catch(() => undefined) : reading);
    if (!file) continue;
    const seen = showMasked(maskSecrets(file.text.replace(lineEndPattern(file.text), '\n')));
    const found = await ripgrep.run([...matching, ...showing, '-'], seen);
    const name = /\p{Cc}/u.test(path) ? JSON.stringify(path) : path;
    for (const [, number, column, text = ''] of found.matchAll(/(\d+)(?::(\d+):|-)([^\n]*?)\r?\n/g)) {
      const mark = column ? ':' : '-';
      yield { text: `${name}${mark}${number}${mark} ${cutAround(text, Number(column ?? 1))}`, isMatch: !!column };
    }
  }
}

/** Keeps the part of a long line where the match is. ripgrep counts columns in bytes, from 1. */
function cutAround(line: string, column: number): string {
  if (line.length <= MAX_LINE_LENGTH) return line;
  const before = Buffer.from(line).toString('utf8', 0, column - 1);
  const lead = tail(before, MAX_LINE_LENGTH / 3);
  const rest = lead + line.slice(before.length);
  return `${lead === before ? '' : '…'}${head(rest, MAX_LINE_LENGTH)}${rest.length > MAX_LINE_LENGTH ? '…' : ''}`;
}

async function collect(lines: AsyncIterable<Line>, maxMatches: number): Promise<string> {
  let [result, matches] = ['', 0];
  for await (const { text, isMatch } of lines) {
    if (isMatch) matches++;
    if (matches > maxMatches || result.length > MAX_RESULT_LENGTH) return `${result}[There is more. ${NARROW}]`;
    result += `${text}\n`;
  }
  return result.slice(0, -1) || NO_MATCHES;
}
