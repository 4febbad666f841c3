import { join } from 'node:path';
import type { z } from 'zod';
import { RetryableError, ToolError } from '../agent/errors.js';
import { createParser } from '../agent/schema.js';
import type { Tool } from '../agent/tool.js';
import { Deadline } from '../common/deadline.js';
import { errorMessage } from '../common/errors.js';
import { whileLocked } from '../common/lock.js';
import { MEMORY_DESCRIPTION, MEMORY_TYPE, memoryCommand } from '../common/memory-input.js';
import { checkOptions, is } from '../common/options.js';
import { builtIn, OVERRIDES, type Overrides, PLACE } from './support/built-in.js';
import { type Place, placeFinder } from './support/place.js';
import { explainingFailure } from './support/root.js';

const LOCK_WAIT_MS = 20_000;

type Command = z.output<typeof memoryCommand>;

export interface MemoryOptions<Context = unknown> extends Omit<
  Overrides<typeof memoryCommand>,
  'name' | 'description'
> {
  /** The notes are kept in its folder `memories`. It is created if it is missing. */
  dir: Place<Context>;
}

// The API fixes its name and its description.
const { name: _name, description: _description, ...overridable } = OVERRIDES;

/**
 * Anthropic's memory tool, on a folder that outlives runs. Runs that share `dir` share the notes, and a fork sees
 * today's. Nothing limits or expires them, and what one run reads from an untrusted page can reach later runs by them.
 */
export function memory<Context = unknown>(options: MemoryOptions<Context>): Tool {
  checkOptions('memory()', options, { dir: is.required(PLACE), ...overridable });
  const { dir, ...overrides } = options;
  const findFolder = placeFinder('dir', dir, { create: true });
  // The API supplies this tool's schema, and would refuse a union as one. So `parse` does the checking.
  const tool = builtIn(overrides as Overrides<{ type: 'object' }>, {
    name: 'memory',
    description: MEMORY_DESCRIPTION,
    inputSchema: { type: 'object' },
    run: async (input, { context }) => {
      const folder = await findFolder(context);
      const apply = () => applyCommand(folder, input as Command);
      return onlyReads(input) ? apply() : changeAlone(folder, apply);
    },
  });
  return { ...tool, definition: { type: MEMORY_TYPE, name: 'memory' }, parse: createParser(memoryCommand), onlyReads };
}

const onlyReads = (input: unknown) => (input as Command).command === 'view';

async function applyCommand(folder: string, command: Command) {
  const { BetaLocalFilesystemMemoryTool, betaMemoryTool } = await import('@anthropic-ai/sdk/tools/memory/node');
  try {
    return await betaMemoryTool(await BetaLocalFilesystemMemoryTool.init(folder)).run(command);
  } catch (cause) {
    // The SDK throws plain errors for the model's mistakes too, such as a path that does not exist.
    throw new ToolError(errorMessage(cause).replaceAll(folder, ''), { cause });
  }
}

/** The SDK reads a note and writes it back, so of two runs that change it at once, one would lose its change. */
async function changeAlone<T>(folder: string, change: () => Promise<T>): Promise<T> {
  using deadline = new Deadline(LOCK_WAIT_MS);
  return await explainingFailure('The folder of notes', () =>
    whileLocked(join(folder, 'memories.lock'), change, { signal: deadline.signal }).catch((error: Error) => {
      throw error.name === 'AbortError' ? new RetryableError('Other runs are changing the notes.') : error;
    }),
  );
}
