import { access, constants, mkdir, stat } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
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
        const exists = await checkReplaceable(realPath, path);
        const { default: writeAtomically } = await import('write-file-atomic');
        await mkdir(dirname(realPath), { recursive: true });
        await writeAtomically(realPath, content);
        return `${exists ? 'Replaced' : 'Created'} ${path} (${Buffer.byteLength(content)} bytes).`;
      }),
  });
}

/** A rename would replace a pipe or a read-only file without complaint. Tells whether a file is there. */
async function checkReplaceable(realPath: string, path: string): Promise<boolean> {
  const stats = await stat(realPath).catch(() => undefined);
  if (path.endsWith('/') || (stats && !stats.isFile())) throw new ToolError(`${path} is not a file. Name a file.`);
  if (stats) await access(realPath, constants.W_OK);
  return stats !== undefined;
}
