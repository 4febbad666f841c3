import type { LoadedDataConverter } from '@temporalio/common';
import { UsageError } from '../common/errors.js';
import { joinText, type ResultContent } from '../log/content.js';
import type { Result } from '../log/entries.js';
import type { Logged } from '../log/log.js';
import { isTransient } from './live.js';
import { decode, retrieve } from './payloads/decode.js';

/** Every result in a log, inherited ones and a fork's edits included, the latest version of each. */
function resultsIn(log: Logged[]): Result[] {
  const results = log.flatMap(({ entry }): Result[] => {
    if (entry.type === 'carried') return entry.items.filter((item) => item.type === 'result');
    if (entry.type === 'begun') return (entry.input.edits ?? []).map((edit) => ({ type: 'result', ...edit }));
    return entry.type === 'result' ? [entry] : [];
  });
  return [...new Map(results.map((result) => [`${result.step}.${result.index}`, result])).values()];
}

/** The result that `CALL` or `STEP:CALL` names. */
export function findResult(log: Logged[], call: string): Result {
  const matches = resultsIn(log).filter(({ step, id }) => id === call || `${step}:${id}` === call);
  const [only, another] = matches;
  if (!only)
    throw new UsageError(`No call with the id ${call} has a result here. Check the id against the run's steps.`);
  if (!another) return only;
  const choices = matches.slice(0, 10).map(({ step, id }) => `${step}:${id}`);
  throw new UsageError(`Several steps have a call with the id ${call}. Name one as STEP:CALL: ${choices.join(', ')}`);
}

export async function readWhole(converter: LoadedDataConverter, { content, whole }: Result): Promise<ResultContent> {
  if (!whole) return content;
  if ('content' in whole) return whole.content;
  return (await decode<ResultContent>(converter, { payloads: [await retrieve(converter, whole.claim)] })) ?? content;
}

/** The result as its tool gave it, so that another run can store a copy of its own. If that is lost, its short form. */
export async function restoreResult(converter: LoadedDataConverter, result: Result): Promise<ResultContent> {
  const { content } = result;
  const whole = await readWhole(converter, result).catch((error: unknown) => {
    if (isTransient(error)) throw error;
    return content;
  });
  if (whole === content || typeof content === 'string') return whole;
  return [{ type: 'text', text: joinText(whole) }, ...content.filter(({ type }) => type !== 'text')];
}
