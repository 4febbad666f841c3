import { writeFile } from 'node:fs/promises';
import { Command } from 'commander';
import { errorMessage, UsageError } from '../../common/errors.js';
import { findConfig } from '../../settings/config-path.js';
import type { CommonOptions } from '../options.js';
import { print, printJson } from '../output.js';

/** This is valid JavaScript too. It imports only longhaul, because a strict package manager hides our copy of zod. */
const CONFIG = `import { defineAgent, defineTool } from 'longhaul';
import { getCurrentTime, getWeather } from 'longhaul/tools';

const rollDie = defineTool({
  name: 'roll_die',
  description: 'Roll a die and return the number that it shows.',
  // A zod schema works here too, and gives run() a typed input.
  inputSchema: { type: 'object', properties: { sides: { type: 'integer', minimum: 2 } }, required: ['sides'] },
  // Safe to run again after a crash. Leave this out for a tool that sends, pays or writes.
  idempotent: true,
  run: ({ sides }) => 1 + Math.floor(Math.random() * Number(sides)),
});

export default defineAgent({
  name: 'helper',
  system: 'Use your tools instead of guessing, and answer briefly.',
  tools: [rollDie, getCurrentTime(), getWeather()],
});
`;

export const initVerb = new Command('init')
  .description('write a small config to start from')
  .action(async ({ config, json }: CommonOptions) => {
    const path = config ?? findConfig() ?? 'longhaul.config.ts';
    await writeFile(path, CONFIG, { flag: 'wx' }).catch((error: NodeJS.ErrnoException) => {
      const reason = error.code === 'EEXIST' ? 'it exists already' : errorMessage(error);
      throw new UsageError(`Did not write ${path}: ${reason}. To write another file: longhaul init --config FILE`);
    });
    if (json) return printJson({ config: path });
    print(`Wrote ${path}. With ANTHROPIC_API_KEY set, try:`);
    print(`  longhaul run "Roll a twenty-sided die."${config ? ` --config ${JSON.stringify(config)}` : ''}`);
  });
