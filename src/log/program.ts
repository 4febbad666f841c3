/** How the state follows programs: in a program's own run, and in the run whose model writes them. */
import { promptToText } from './content.js';
import type { Result } from './entries.js';
import type { ResultItem } from './log.js';
import type { ToolTraits } from './spec.js';
import type { OpenCall, RunState } from './state.js';

const MAX_FAILED = 20;

/** A program's code is its run's prompt. */
export function openProgram(state: RunState): void {
  if (state.spec?.isProgram) state.program ??= { code: promptToText(state.inbox[0]), calls: 0 };
}

/** Until a program succeeds or the user writes, a later one takes up what the failed ones have done. */
export function noteProgramEnd(state: RunState, { name, subagent }: OpenCall, { isError }: Result): void {
  if (!subagent || !state.spec?.traits[name]?.runsProgram) return;
  state.failedPrograms = isError ? [subagent, ...(state.failedPrograms ?? [])].slice(0, MAX_FAILED) : undefined;
}

/** Whether making such a call again would repeat an effect, a cost or a question. */
export const isReusable = (traits: ToolTraits | undefined): boolean =>
  !!traits && !!(!traits.idempotent || traits.isKeyed || traits.delegates || traits.external);

/** A program gets each result whole and as the tool gave it, however often it has to be run again. */
export function toProgramItem(result: Result): ResultItem {
  const { type, step, index, id, content, whole, isError, isJson, isCut, held, replayed } = result;
  const mayHaveHadEffect = (isError && !!(result.interrupted ?? result.repeat?.key ?? result.subagent)) || undefined;
  const effects = { mayHaveHadEffect, changedFiles: !!result.snapshot || undefined };
  return { type, step, index, id, content, whole, isError, isJson, isCut, held, replayed, ...effects };
}
