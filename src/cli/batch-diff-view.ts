import type { BatchDiff } from '../client/index.js';
import { brief, count } from '../common/text.js';
import { excerptSides } from '../log/difference.js';
import { dollars } from '../log/prices.js';
import { formatTable } from './format-table.js';
import { describeError } from './words.js';

const MAX_ROWS = 50;
const MAX_KEYS = 20;

/** Lists the changes and then the totals, which stay on the screen. */
export async function describeBatchDiff({ a, b, same, changed, scores }: BatchDiff): Promise<string> {
  const having = (part: 'status' | 'answer' | 'effects') => changed.filter((row) => row[part]).length;
  const rest = changed.length - MAX_ROWS;
  const kinds = `${having('status')} in status, ${having('answer')} in answer, ${having('effects')} in side effects`;
  const cost = (usd: number | undefined) => (usd === undefined ? 'unknown' : dollars(usd));
  const paragraphs = [
    changed.length > 0 && [
      await toTable([['KEY', 'WHAT', a.id, b.id], ...changed.slice(0, MAX_ROWS).flatMap(describeChange)]),
      rest > 0 && `${count(rest, 'more row')} changed. See them all with --json.`,
    ],
    [
      `Of ${count(same + changed.length, 'row')} in both, ${same} stayed the same and ${changed.length} changed${changed.length > 0 ? `: ${kinds}` : ''}.`,
      ...[a, b].map(({ id, only }) => listKeys(`Only in ${id}`, only)),
    ],
    [
      await toTable([
        ['', a.id, b.id],
        ['cost', cost(a.usd), cost(b.usd)],
        ...(a.only.length + b.only.length > 0
          ? [['cost of the rows in both', cost(a.sharedUsd), cost(b.sharedUsd)]]
          : []),
        ...scores.map((score) => [
          `${score.field} matches ${score.column}`,
          ...[score.a, score.b].map((right) => describeShare(right, score.scored)),
        ]),
      ]),
      ...scores.flatMap(({ field, better, worse }) => [
        listKeys(`Better in ${field}`, better),
        listKeys(`Worse in ${field}`, worse),
      ]),
    ],
  ];
  return paragraphs.flatMap((lines) => (lines ? lines.filter(Boolean).join('\n') : [])).join('\n\n');
}

function describeChange({ key, status, answer = [], effects = [] }: BatchDiff['changed'][number]): string[][] {
  const sides = (from: unknown, to: unknown) => excerptSides({ what: '', a: from, b: to }, 48);
  const explain = (side: string) => (side === 'failed' && status?.error ? describeError(status.error) : side);
  return [
    ...(status ? [[key, 'status', explain(status.from), explain(status.to)]] : []),
    ...answer.map(({ field, from, to }) => [key, field, ...sides(from, to)]),
    ...effects.map(({ tool, from, to }) => [key, `call ${tool}`, ...sides(from, to)]),
  ];
}

const describeShare = (part: number, all: number) =>
  all > 0 ? `${part} of ${all} (${((100 * part) / all).toFixed(1)}%)` : 'no labels';

function listKeys(title: string, keys: string[]): string {
  const shown = keys.slice(0, MAX_KEYS).map((key) => brief(key, 50));
  return keys.length > 0 ? `${title} (${keys.length}): ${shown.join(', ')}${keys.length > MAX_KEYS ? ', …' : ''}` : '';
}

const toTable = (rows: string[][]) => formatTable(rows.map((row) => row.map((cell) => brief(cell, 50))));
