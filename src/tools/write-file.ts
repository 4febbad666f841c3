import { randomUUID } from 'node:crypto';
import type { Stats } from 'node:fs';
import { access, chmod, chown, constants, mkdir, rename, rm, stat, writeFile as write } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { z } from 'zod';
import { ToolError } from '../agents/errors.js';
import type { Tool } from '../agents/tool.js';
import { builtIn, type Overrides } from './support/built-in.js';
import { explainingFailure, Root } from './support/root.js';

const inputSchema = z.object({
  path: z.string().min(1).max(4096).describe('Relative to the working folder, for example "notes/plan.md"'),
  content: z.string().describe('The whole new text of the file'),
});

export interface WriteFileOptions extends Overrides<typeof inputSchema> {
  /** Default: the working directory. */
  root?: string;
}

export function writeFile({ root = '.', ...overrides }: WriteFileOptions = {}): Tool {
  const folder = resolve(root);
  // Not idempotent: a second try, hours later or in a fork, could overwrite somebody's newer text.
  return builtIn(overrides, {
    name: 'write_file',
    description:
      'Create a text file in the working folder, or replace all of an existing one. Missing folders are created. ' +
      'To change part of a file, read it first and write it back whole.',
    inputSchema,
    needsApproval: true,
    run: ({ path, content }) =>
      explainingFailure(path, async () => {
        const realPath = await (await Root.open(folder)).locate(path);
        const old = await checkReplaceable(realPath, path);
        await mkdir(dirname(realPath), { recursive: true });
        await writeAtomically(realPath, content, old);
        return `${old ? 'Replaced' : 'Created'} ${path} (${Buffer.byteLength(content)} bytes).`;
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

// Not write-file-atomic, which takes a short write on a full disk for a whole one.
async function writeAtomically(realPath: string, content: string, old: Stats | undefined): Promise<void> {
  const draft = join(dirname(realPath), `.${randomUUID()}.tmp`);
  try {
    await write(draft, content, { flag: 'wx', flush: true, mode: old?.mode });
    if (old) {
      // Only the superuser may give a file away.
      await chown(draft, old.uid, old.gid).catch(() => undefined);
      await chmod(draft, old.mode);
    }
    await rename(draft, realPath);
  } finally {
    await rm(draft, { force: true });
  }
}
