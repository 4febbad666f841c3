import { Command } from 'commander';
import { brief, count } from '../../common/text.js';
import type { Labels } from '../../log/labels.js';
import { type CommonOptions, labelOption } from '../options.js';
import { note, print, printJson } from '../output.js';
import { withClient } from '../session.js';
import { describeApproval, noteUnreadable } from '../words.js';

export const approvalsVerb = new Command('approvals')
  .description('list the calls that wait for a person, in all runs')
  .option('--agent <name>', 'only in the runs of this agent')
  .option('--batch <id>', 'only in the runs of this batch')
  .addOption(labelOption('only in the runs with this label'))
  .action(({ agent, batch, label, json }: CommonOptions & { agent?: string; batch?: string; label?: Labels }) =>
    withClient(async (client) => {
      const requests = await client.approvals({ agent, batch, labels: label, onUnreadable: noteUnreadable });
      if (json) return printJson(requests);
      if (requests.length === 0) return note('Nothing waits for approval.');
      for (const { runId, title = '', ...approval } of requests) {
        print(`${runId}: ${brief(title, 100)}\n${describeApproval(approval)}\n`);
      }
      note(`${count(requests.length, 'call')} in all. To go through them: longhaul approve`);
      note('To decide some or all at once: longhaul approve --help');
    }),
  );
