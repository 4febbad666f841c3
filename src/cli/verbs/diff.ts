import { Command } from 'commander';
import type { RunDiff } from '../../client/index.js';
import { brief, count } from '../../common/text.js';
import { type Difference, excerptSides } from '../../log/difference.js';
import type { CommonOptions } from '../options.js';
import { print, printJson } from '../output.js';
import { withClient } from '../session.js';
import { describeError, describeUsage } from '../words.js';

export const diffVerb = new Command('diff')
  .description('say where two runs diverge, and how')
  .argument('<a>', 'the id of a run')
  .argument('<b>', 'the id of another')
  .action((a: string, b: string, { json }: CommonOptions) =>
    withClient(async (client) => {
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
