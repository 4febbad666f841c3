import { Command } from 'commander';
import type { Duration } from '@temporalio/common';
import type { Deletion } from '../../client/delete.js';
import { UsageError } from '../../common/errors.js';
import { hasTerminal, Keyboard } from '../keyboard.js';
import { type CommonOptions, labelOption } from '../options.js';
import { indent, note, print, printJson } from '../output.js';
import { withClient } from '../session.js';

const MOST_SHOWN = 20;

interface Options extends CommonOptions {
  label?: Record<string, string>;
  olderThan?: Duration;
  yes?: boolean;
}

export const deleteVerb = new Command('delete')
  .description('delete runs or batches that have ended, with all that they stored')
  .argument('[ids...]')
  .addOption(labelOption('those with this label'))
  .option('--older-than <age>', 'those that ended at least this long ago, such as 30d')
  .option('--yes', 'do not ask')
  .action(async (ids: string[], { label: labels, olderThan, yes, json }: Options) => {
    if (ids.length > 0 === (labels !== undefined || olderThan !== undefined)) {
      throw new UsageError('Say what to delete: either ids, or --label and --older-than.');
    }
    const confirm = yes ? undefined : ask;
    await withClient(async (client) => {
      const deletion = await client.delete(ids.length > 0 ? { ids, confirm } : { labels, olderThan, confirm });
      if (json) return printJson(deletion);
      print(describe('Deleted', deletion));
    });
  });

async function ask(deletion: Deletion): Promise<boolean> {
  if (deletion.deleted.length === 0) return false;
  note(describe('To be deleted', deletion));
  if (!hasTerminal()) throw new UsageError('Nothing was deleted, because there is no terminal to ask on. Add --yes.');
  using keyboard = new Keyboard();
  return /^y(es)?$/i.test((await keyboard.ask('Delete for good? [y]es, [n]o: '))?.trim() ?? '');
}

function describe(heading: string, { deleted, open, forks, schedules }: Deletion): string {
  return [
    deleted.length > 0 ? list(heading, deleted) : 'Nothing was deleted.',
    ...(open.length > 0 ? [list('Kept, because they are open or something open needs them', open)] : []),
    ...(forks.length > 0 ? [list('Forks that keep a copy until you delete them too', forks)] : []),
    ...(schedules ? [list('Schedules with these labels, which start more runs until you remove them', schedules)] : []),
  ].join('\n');
}

function list(heading: string, ids: string[]): string {
  const rest = ids.length > MOST_SHOWN ? [`and ${ids.length - MOST_SHOWN} more`] : [];
  return `${heading} (${ids.length}):\n${indent([...ids.slice(0, MOST_SHOWN), ...rest].join('\n'), '  ')}`;
}
