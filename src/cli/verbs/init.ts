import { existsSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { dirname, extname, join } from 'node:path';
import { Command } from 'commander';
import { errorMessage, UsageError } from '../../common/errors.js';
import { shellWord } from '../../common/labels.js';
import { findConfig } from '../../settings/config-path.js';
import type { CommonOptions } from '../options.js';
import { print, printJson } from '../output.js';

/** These files are valid JavaScript too, so a config of any extension can have them. */
const readStarter = (name: string) => readFile(new URL(`../../../starter/${name}.ts`, import.meta.url), 'utf8');

export const initVerb = new Command('init')
  .description('write a small config to start from')
  .option('--scripted', 'also write a stand-in for the model, which needs no key, as for the tutorial')
  .action(async ({ config, scripted, json }: CommonOptions & { scripted?: boolean }) => {
    const path = config ?? findConfig() ?? 'longhaul.config.ts';
    const files = await listFiles(path, !!scripted);
    const taken = [...files.keys()].find(existsSync);
    if (taken) throw refuse(taken, 'it exists already');
    for (const [file, code] of files) {
      await writeFile(file, code, { flag: 'wx' }).catch((error: unknown) => {
        throw refuse(file, errorMessage(error));
      });
    }
    if (json) return printJson({ config: path });
    print(`Wrote ${[...files.keys()].join(' and ')}. ${scripted ? 'Try' : 'With ANTHROPIC_API_KEY set, try'}:`);
    print(`  longhaul run "Where is order 1042?"${config ? ` --config ${shellWord(config)}` : ''}`);
  });

async function listFiles(path: string, isScripted: boolean): Promise<Map<string, string>> {
  const config = await readStarter('longhaul.config');
  if (!isScripted) return new Map([[path, config.replaceAll(/^.*\bclient\b.*\n/gm, '')]]);
  const extension = extname(path);
  return new Map([
    [path, config.replace('scripted-model.js', `scripted-model${extension.replace('t', 'j')}`)],
    [join(dirname(path), `scripted-model${extension}`), await readStarter('scripted-model')],
  ]);
}

const refuse = (file: string, reason: string) =>
  new UsageError(`Did not write ${file}: ${reason}. To write elsewhere: longhaul init --config FILE`);
