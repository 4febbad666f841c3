/** Claude knows Anthropic's memory tool by its type. Other models need this description and schema. */
import { z } from 'zod';

export const MEMORY_TYPE = 'memory_20250818';

export const MEMORY_DESCRIPTION =
  'Keep notes that outlive this conversation, as files under /memories. View /memories before you start a task, ' +
  'and save what you will need next time. Each command needs these fields: view (path), create (path, file_text), ' +
  'str_replace (path, old_str, new_str), insert (path, insert_line, insert_text), delete (path), ' +
  'rename (old_path, new_path).';

const path = z
  .string()
  .max(4096)
  .regex(/^\/memories(\/|$)/, 'A path is /memories, or starts with /memories/');

export const memoryCommand = z.discriminatedUnion('command', [
  z.object({ command: z.literal('view'), path, view_range: z.array(z.int()).length(2).optional() }),
  z.object({ command: z.literal('create'), path, file_text: z.string() }),
  z.object({ command: z.literal('str_replace'), path, old_str: z.string().min(1), new_str: z.string().default('') }),
  z.object({ command: z.literal('insert'), path, insert_line: z.int(), insert_text: z.string() }),
  z.object({ command: z.literal('delete'), path }),
  z.object({ command: z.literal('rename'), old_path: path, new_path: path }),
]);

/** All the commands' fields in one object, because APIs refuse a union as a tool's input. */
export function flatMemorySchema(): Record<string, unknown> {
  const shapes = memoryCommand.options.map(({ shape }) => shape);
  const fields = z.object(Object.fromEntries(shapes.flatMap((shape) => Object.entries(shape)))).partial();
  const command = z.enum(shapes.map((shape) => shape.command.value));
  const { properties, required } = z.toJSONSchema(fields.extend({ command }), { io: 'input' });
  return { type: 'object', properties, required };
}
