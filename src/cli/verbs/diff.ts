import { Command } from 'commander';
import type { Expected, RunDiff } from '../../client/index.js';
import { UsageError } from '../../common/errors.js';
import { brief, count } from '../../common/text.js';
import { type Difference, excerptSides } from '../../log/difference.js';
import { describeBatchDiff } from '../batch-diff-view.js';
import { addExpected, type CommonOptions } from '../options.js';
import { print, printJson } from '../output.js';
import { withClient } from '../session.js';
import { describeError, describeUsage } from '../words.js';

export const diffVerb = new Command('diff')
  .description('say where two runs diverge, or which rows of two batches differ')
  .argument('<a>', 'the id of a run or a batch')
  .argument('<b>', 'the id of another')
  .option('--expect <column=field>', "score a field of two batches' answers by a column; may be repeated", addExpected)
  .action((a: string, b: string, { json, expect }: CommonOptions & { expect?: Expected[] }) =>
    withClient(async (client) => {
      if ((await client.isBatch(a)) || (await client.isBatch(b))) {
        const diff = await client.getBatch(a).diff(b, { expect });
        return json ? printJson(diff) : print(await describeBatchDiff(diff));
      }
      if (expect) throw new UsageError('--expect scores the rows of two batches. Name two batches, or leave it out.');
      const diff = await client.get(a).diff(b);
      return json ? printJson(diff) : print(describeDiff(diff));
    }),
  );

function describeDiff({ a, b, setUp, fromStep, parting }: RunDiff): string {
  const paragraphs = [
    `- ${a.id}\n+ ${b.id}`,
    fromStep > 1 && `The history before step ${fromStep} is gone, and is not compared.`,
    ...(setUp.length > 0 ? ['Their agents differ.', ...setUp.map(describeDifference)] : []),
    parting ? `They diverge at step ${parting.step}.` : 'Their steps are the same.',
    ...(parting?.differences.map(describeDifference) ?? []),
    `Their status:\n- ${describeSide(a)}\n+ ${describeSide(b)}`,
  ];
  return paragraphs.filter(Boolean).join('\n\n');
}

function describeDifference(difference: Difference): string {
  const [a, b] = excerptSides(difference);
  return `In ${brief(difference.what, 200)}:\n- ${a}\n+ ${b}`;
}

function describeSide({ status, steps, usage, error, text }: RunDiff['a']): string {
  const last = error ? describeError(error) : text;
  return `${status} after ${count(steps, 'step')}; ${describeUsage(usage)}${last ? `\n  ${brief(last, 200)}` : ''}`;
}
