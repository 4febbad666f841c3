import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { z } from 'zod';
import { ToolError } from '../agent/errors.js';
import { directive } from '../agent/returns.js';
import { defineTool, type Tool, type ToolSource } from '../agent/tool.js';
import { errorMessage } from '../common/errors.js';
import { checkOptions, is } from '../common/options.js';
import { brief } from '../common/text.js';
import { readFile } from './read-file.js';
import { offsetSchema } from './support/paging.js';
import { explainingFailure, Root } from './support/root.js';
import { readWholeText } from './support/whole-text.js';

const TOOL = 'load_skill';
const MAIN_FILE = 'SKILL.md';
const MAX_LISTED_FILES = 100;
const NAME = /^(?=.{1,64}$)[a-z\d]+(-[a-z\d]+)*$/;

const inputSchema = z.object({
  name: z.string().regex(NAME),
  file: z.string().min(1).optional().describe("A file in the skill's folder. Leave it out to get the instructions."),
  offset: offsetSchema,
});

export interface SkillsOptions {
  /** It has a folder for each skill, with a `SKILL.md` in it. */
  dir: string;
}

/**
 * Agent Skills. The model sees each one's name and description, and loads the rest when it needs it. Instructions that
 * it has loaded outlast summaries. A skill's `allowed-tools` is ignored, and its scripts are only read, never run.
 */
export function skills(options: SkillsOptions): ToolSource {
  checkOptions('skills()', options, { dir: is.required(is.filled) });
  const dir = resolve(options.dir);
  return {
    kind: 'source',
    name: 'skills',
    toolNames: [TOOL],
    list: () => listSkills(dir),
    find: async (name) => (name === TOOL ? toTool(dir, []) : undefined),
    close: async () => {},
  };
}

async function listSkills(dir: string): ReturnType<ToolSource['list']> {
  const names = await explainingFailure(`The skills' folder ${dir}`, () => readdir(dir));
  const [lines, notices]: [string[], string[]] = [[], []];
  for (const name of names.filter((each) => existsSync(join(dir, each, MAIN_FILE))).sort()) {
    await readSkill(dir, name).then(
      ({ description }) => lines.push(`- ${name}: ${brief(description, 1024)}`),
      (error: unknown) => notices.push(`The skill ${name} is left out. ${brief(errorMessage(error), 300)}`),
    );
  }
  if (lines.length > 0) return { tools: [toTool(dir, lines)], notices };
  return { tools: [], notices: [...notices, `${dir} has no skill. Each is a folder with a ${MAIN_FILE} in it.`] };
}

async function readSkill(dir: string, name: string): Promise<{ description: string; body: string; root: Root }> {
  const root = await Root.open(join(dir, name));
  const { text } = await readWholeText(await root.locate(MAIN_FILE), MAIN_FILE);
  const [, header, body = ''] = /^\s*--- *\n([^]*?)\n--- *(?:\n|$)([^]*)/.exec(text.replaceAll('\r\n', '\n')) ?? [];
  if (!header)
    throw new ToolError(`Its ${MAIN_FILE} must begin with a name and a description between two lines of ---.`);
  const { parse } = await import('yaml');
  const fields = Object(parse(header, { schema: 'failsafe', logLevel: 'error' })) as Record<string, unknown>;
  if (fields.name !== name || !NAME.test(name)) {
    throw new ToolError("Its name must be its folder's, of up to 64 lower-case letters, digits and hyphens.");
  }
  if (typeof fields.description !== 'string' || !fields.description.trim()) {
    throw new ToolError('It needs a description, which tells the model when to use it.');
  }
  return { description: fields.description, body: body.trim(), root };
}

function toTool(dir: string, lines: string[]): Tool {
  const reader = readFile({ root: (name: string) => join(dir, name) });
  return defineTool({
    name: TOOL,
    description: `Load a skill's instructions, or one of its files. Before a task that one of these fits, load it:\n${lines.join('\n')}`,
    inputSchema,
    idempotent: true,
    async run({ name, file, offset }, call) {
      if (!existsSync(join(dir, name, MAIN_FILE))) throw new ToolError(`There is no skill named ${name}.`);
      if (file) return reader.run({ path: file, offset }, { ...call, context: name });
      const { body, root } = await readSkill(dir, name);
      const files = await listOtherFiles(root);
      const more = files.length > 0 ? `\n\nIts files, which ${TOOL} reads too: ${files.join(', ')}` : '';
      return directive({
        type: 'result',
        value: `The skill ${name}:\n\n${body}${more}`,
        pins: [{ name: `skill ${name}` }],
      });
    },
  });
}

async function listOtherFiles(root: Root): Promise<string[]> {
  const files = [];
  for await (const { path, stats } of root.walk()) {
    if (stats.isFile() && path !== MAIN_FILE && files.push(path) >= MAX_LISTED_FILES) break;
  }
  return files;
}
