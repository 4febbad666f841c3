import type { Stats } from 'node:fs';
import { access, constants, mkdir, open, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { z } from 'zod';
import { ToolError } from '../agent/errors.js';
import type { Tool } from '../agent/tool.js';
import { checkOptions } from '../common/options.js';
import { writeAtomically } from '../history/payloads/durable-files.js';
import { redact, REDACTED } from '../settings/secrets.js';
import { builtIn, OVERRIDES, type Overrides, PLACE } from './support/built-in.js';
import { keepLineEnds } from './support/line-ends.js';
import { type Place, placeFinder } from './support/place.js';
import { explainingFailure, Root } from './support/root.js';
import { isUndecodable, TextFile } from './support/text-file.js';

/** No model writes more than this, so the rest of a longer file cannot matter to its new text. */
const COMPARED_CHARACTERS = 10_000_000;

const inputSchema = z.object({
  path: z.string().min(1).max(4096).describe('Relative to the working folder, for example "notes/plan.md"'),
  content: z.string().describe('The whole new text of the file'),
});

export interface WriteFileOptions<Context = unknown> extends Overrides<typeof inputSchema> {
  /** Default: the working directory. */
  root?: Place<Context>;
}

/**
 * Writes a whole text file, so that a crash leaves the old text or the new. It keeps an existing file's encoding, line
 * ends and permissions, and refuses to replace one that is not UTF-8 or UTF-16. It needs approval.
 */
export function writeFile<Context = unknown>(options: WriteFileOptions<Context> = {}): Tool {
  checkOptions('writeFile()', options, { ...OVERRIDES, root: PLACE });
  const { root = '.', ...overrides } = options;
  const findFolder = placeFinder('root', root);
  // It is not idempotent, because a second attempt, hours later or in a fork, could overwrite somebody's newer text.
  return builtIn(overrides, {
    name: 'write_file',
    description:
      'Create a text file in the working folder, or replace all of an existing one. Missing folders are created. ' +
      "An existing file's encoding and line ends are kept.",
    inputSchema,
    needsApproval: true,
    run: ({ path, content }, { context }) =>
      explainingFailure(path, async () => {
        const realPath = await (await Root.open(await findFolder(context))).locate(path);
        const old = await checkReplaceable(realPath, path);
        const bytes = old ? await encodeLikeOld(content, realPath, path) : Buffer.from(content);
        await mkdir(dirname(realPath), { recursive: true });
        await writeAtomically(realPath, bytes, old);
        return `${old ? 'Replaced' : 'Created'} ${path} (${bytes.length} bytes).`;
      }),
  });
}

/** A rename would replace a pipe or a read-only file without complaint. */
async function checkReplaceable(realPath: string, path: string): Promise<Stats | undefined> {
  const old = await stat(realPath).catch(() => undefined);
  if (path.endsWith('/') || (old && !old.isFile())) throw new ToolError(`${path} is not a file. Name a file.`);
  if (old) await access(realPath, constants.W_OK);
  return old;
}

/** The model sees neither a file's encoding nor its line ends, so it cannot keep them itself. */
async function encodeLikeOld(content: string, realPath: string, path: string): Promise<Buffer> {
  const refusal = (reason: string) => new ToolError(`${path} was not replaced, because ${reason}.`);
  const handle = await open(realPath);
  try {
    const file = await TextFile.from(handle, path);
    if (file.isBinary) throw refusal('it is binary, or in an encoding that cannot be kept. Write to a new path');
    let old = '';
    for await (const text of file.read({ fatal: true })) if ((old += text).length > COMPARED_CHARACTERS) break;
    if (content.includes(REDACTED) && redact(old) !== old) {
      throw refusal(`it holds a secret, which ${REDACTED} would overwrite. Ask the user to make the change`);
    }
    return file.encode(keepLineEnds(content, old));
  } catch (error) {
    if (!isUndecodable(error)) throw error;
    throw refusal('its encoding is not valid UTF-8 or UTF-16, and cannot be kept. Convert it, or write to a new path');
  } finally {
    await handle.close();
  }
}
