/** A call in a dry fork, which has no side effect and asks nobody. */
import type { ResultContent } from '../log/content.js';
import type { Result } from '../log/entries.js';
import { type Call, reasonToAsk } from './prepare.js';
import { makeResult, type ResultStore } from './result.js';

const HELD =
  'This call was held, because this is a dry run: it did not run, and nobody was asked. Do not repeat it. Go on without its result.';

export interface DryAttempt extends ResultStore {
  /** The whole result that the fork's origin got for the same call, if it made one. */
  recallOrigin: () => Promise<{ content: ResultContent; isError?: true } | undefined>;
}

/** The result that stands in for a call that must not run. There is none for a call that may. */
export async function standIn(call: Call, attempt: DryAttempt): Promise<Result | undefined> {
  if (await mayRunDry(call)) return undefined;
  const recalled = await attempt.recallOrigin();
  if (!recalled) return makeResult(call.task, HELD, attempt, { held: true });
  return makeResult(call.task, recalled.content, attempt, { isError: recalled.isError, replayed: true });
}

async function mayRunDry(call: Call): Promise<boolean> {
  return call.idempotent && !call.task.external && !call.tool.external && !(await reasonToAsk(call));
}

export function skipSleep({ task }: Call, seconds: number, store: ResultStore): Promise<Result> {
  const text = `This is a dry run, so the sleep was skipped. Go on as if ${seconds} s had passed.`;
  return makeResult(task, text, store, { waited: true });
}
