import type { Candidate, Evaluation } from '../client/index.js';
import { brief, count } from '../common/text.js';
import { dollars } from '../log/prices.js';
import { formatTable } from './format-table.js';
import { command, describeError } from './words.js';

const MAX_WRONG = 10;

const percent = (share: number, round = Math.round) => `${(round(share * 1000) / 10).toFixed(1)}%`;

/** Lists the wrong rows and then the scores, which stay on the screen. */
export async function describeEvaluation(evaluation: Evaluation, given: { id: string; min?: number }): Promise<string> {
  const { candidates } = evaluation;
  const lines = candidates.map(({ model, score, low, high, usd, batch }) => {
    const range = `${percent(low, Math.floor)} to ${percent(high, Math.ceil)}`;
    return [model, percent(score), range, dollars(usd), batch];
  });
  const wrong = await Promise.all(candidates.map((candidate) => describeWrong(candidate, given.id)));
  const table = await formatTable([['MODEL', 'SCORE', 'TRUE SCORE', 'COST', 'BATCH'], ...lines]);
  return [...wrong, table, describePick(evaluation, given.min)].filter(Boolean).join('\n\n');
}

async function describeWrong({ model, wrong, error }: Candidate, id: string): Promise<string> {
  if (error)
    return `${model} did not finish, and its other rows count as wrong. ${describeError(error)}\nTo go on, give the same command with --id ${id}.`;
  if (wrong.length === 0) return '';
  const show = (value: unknown) => brief(JSON.stringify(value) ?? 'nothing', 40);
  const lines = wrong.slice(0, MAX_WRONG).map(({ key, fields, error: failure }) => {
    const differences = fields?.map(({ field, expected, got }) => `${field} is ${show(got)}, not ${show(expected)}`);
    return [brief(key, 40), differences?.join('; ') ?? (failure ? brief(describeError(failure), 100) : 'no answer')];
  });
  const rest = wrong.length > MAX_WRONG ? ', and --json has them all' : '';
  const example = `To see one: ${command('show', wrong[0]?.id ?? '')}`;
  return `${model} got ${count(wrong.length, 'row')} wrong${rest}:\n${await formatTable(lines)}\n${example}`;
}

function describePick({ rows, candidates, pick, moreRows }: Evaluation, min: number | undefined): string {
  if (min === undefined) return 'To pick a model, give --min.';
  if (pick) return `Pick ${pick}: it is the cheapest whose true score is ${percent(min)} or more, with 95% confidence.`;
  if (!candidates.some(({ score }) => score >= min)) return `No model reaches ${percent(min)}.`;
  const more = moreRows ? `About ${count(moreRows, 'more row')} would tell.` : 'The best score is too close to it.';
  return `${count(rows, 'row')} cannot show that a true score is ${percent(min)} or more. ${more}`;
}
