import { Command } from 'commander';
import { followBatch } from '../batch-view.js';
import { follow, latestStep } from '../follow.js';
import { addLaunchOptions, toLimits, type LaunchOptions, wholeNumber } from '../options.js';
import { note } from '../output.js';
import { withWorker } from '../session.js';

export const resumeVerb = addLaunchOptions(new Command('resume'))
  .description('go on with a run or a batch that failed or was cancelled; finished work is kept')
  .argument('<id>')
  .option('--concurrency <count>', "how many of a batch's runs work at a time", wholeNumber(1))
  .action((id: string, options: LaunchOptions & { concurrency?: number }) =>
    withWorker('launch', options, async (client) => {
      const limits = toLimits(options);
      if (await client.isBatch(id)) {
        const batch = client.getBatch(id);
        await batch.resume({ ...limits, concurrency: options.concurrency });
        note(`Resumed the batch ${id}.`);
        return followBatch(batch, options);
      }
      const run = client.get(id);
      const fromStep = await latestStep(run);
      const isResumed = await run.resume(limits);
      note(isResumed ? `Resumed ${id}.` : `${id} has not failed or been cancelled, so nothing was changed.`);
      return follow(run, { ...options, fromStep });
    }),
  );
