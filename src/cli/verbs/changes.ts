import { Command } from 'commander';
import { describeLeftOut } from '../../client/left-out.js';
import { type CommonOptions, wholeNumber } from '../options.js';
import { note, printFile, printJson } from '../output.js';
import { withClient } from '../session.js';

export const changesVerb = new Command('changes')
  .description('print what a run has changed in its workspace, as a patch for git apply')
  .argument('<id>')
  .option('--step <number>', 'as it stood after that step', wholeNumber(0))
  .action((id: string, { step, json }: CommonOptions & { step?: number }) =>
    withClient(async (client) => {
      const patch = await client.get(id).changes({ step });
      if (json) return printJson({ id, patch: patch.toString(), leftOut: patch.leftOut });
      await printFile([patch]);
      if (patch.leftOut.length > 0) note(describeLeftOut(patch), 'yellow');
      else if (patch.length === 0) note('There are no changes.');
    }),
  );
