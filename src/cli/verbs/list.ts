import { Command, Option } from 'commander';
import { describeCounts } from '../../jobs/words.js';
import type { ListOptions, RunSummary } from '../../client/index.js';
import { brief } from '../../common/text.js';
import type { Labels } from '../../log/labels.js';
import { dollars } from '../../log/prices.js';
import { formatTable } from '../format-table.js';
import { type CommonOptions, labelOption, wholeNumber } from '../options.js';
import { note, print, printJson } from '../output.js';
import { withClient } from '../session.js';
import { clock, describeError, describeStatus } from '../words.js';

const STATUSES = ['running', 'waiting', 'completed', 'failed', 'cancelled'];

export const listVerb = new Command('list')
  .description('list runs and batches: the open ones, then the latest')
  .option('--agent <name>', 'only the runs of this agent')
  .addOption(new Option('--status <status>', 'only those with this status').choices(STATUSES))
  .addOption(new Option('--kind <kind>', 'only runs, or only batches').choices(['run', 'batch']))
  .option('--batch <id>', 'only the runs of this batch')
  .addOption(labelOption('only those with this label'))
  .option('--cursor <cursor>', 'go on after the run that had this cursor')
  .option('-n, --limit <count>', 'how many', wholeNumber(1), 20)
  .action((options: ListOptions & CommonOptions & { label?: Labels }) =>
    withClient(async (client) => {
      const { agent, status, kind, batch, label: labels, cursor, limit } = options;
      const runs = await client.list({ agent, status, kind, batch, labels, cursor, limit });
      if (options.json) return printJson(runs);
      if (runs.length === 0) return note('There are none.');
      print(await formatTable([['ID', 'AGENT', 'STATUS', 'STARTED', 'STEPS', 'COST', 'PROMPT'], ...runs.map(toRow)]));
      if (runs.length === options.limit)
        note(`There may be more. See them with --limit, or --cursor ${runs.at(-1)?.cursor}`);
    }),
  );

function toRow(run: RunSummary) {
  const { id, agent = '', status, startedAt, steps, usd = 0, title = '', counts, unreadable } = run;
  if (unreadable) return [id, '', status, clock(startedAt), '', '', `Cannot be read. ${unreadable}`];
  const what = counts ? `A batch: ${describeCounts(counts)}` : brief(title, 60);
  const about =
    run.error && run.error.type !== 'RunsFailed'
      ? `${brief(what, 40)} → ${brief(describeError(run.error), 120)}`
      : what;
  return [id, agent, describeStatus(run), clock(startedAt), String(steps ?? ''), dollars(usd), about];
}
