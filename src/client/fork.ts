import { BUDGET } from '../agent/budget.js';
import { UsageError } from '../common/errors.js';
import { is, type Shape } from '../common/options.js';
import { readDeadline, type When } from '../common/time.js';
import { planFork } from '../history/fork.js';
import { toEntries } from '../history/lineage.js';
import { describe } from '../history/live.js';
import type { RunReader } from '../history/reader.js';
import { findResult } from '../history/results.js';
import { startRun } from '../history/start.js';
import type { Prompt } from '../log/content.js';
import { samePlace } from '../log/entries.js';
import type { RunInput } from '../log/input.js';
import type { Logged } from '../log/log.js';
import { loneOutlook } from '../log/route.js';
import type { Budget } from '../log/spec.js';
import { buildTranscript } from '../log/transcript.js';
import { checkId, checkSize, type Link, readUserPrompt } from './link.js';
import { newId } from './new-id.js';

export interface ForkOptions {
  /** The fork starts with steps 1 to this one, their results included. Default 0. */
  step?: number;
  id?: string;
  /** A message that follows that step. At step 0 it replaces the first prompt. */
  prompt?: Prompt;
  /** Another model, as `NAME` or `NAME:EFFORT`. It answers alone, with no escalation or fallback. */
  model?: string;
  /** Replacement results, by `CALL` or `STEP:CALL`. */
  results?: Record<string, string>;
  /** Lets calls that are not idempotent run without approval. */
  live?: boolean;
  /** No call with a side effect runs and nobody is asked. Such a call gets the origin's result, or is held. */
  dry?: boolean;
  budget?: Partial<Budget>;
  deadline?: When;
}

export const FORK_OPTIONS: Shape<ForkOptions> = {
  step: is.index,
  dry: is.boolean,
  live: is.boolean,
  id: is.string,
  prompt: is.either(is.string, is.listOf(is.anything)),
  model: is.filled,
  results: is.recordOf(is.required(is.string)),
  budget: BUDGET,
  deadline: is.when,
};

export function checkFork({ id, dry, live }: ForkOptions & { id: string }): void {
  checkId(id);
  if (dry && live) throw new UsageError('A fork is either dry or live. Leave one of the two out.');
}

/** Starts the fork, and returns its id. */
export async function fork(link: Link, reader: RunReader, options: ForkOptions): Promise<string> {
  const { step = 0, model, budget, dry, live, id = newId('fork') } = options;
  checkFork({ ...options, id });
  const prompt = options.prompt === undefined ? undefined : await readUserPrompt(link, 'prompt', options.prompt);
  const outlook = loneOutlook(id, readDeadline(options.deadline));
  const planned = await planFork(reader, { id, step, dry, live, prompt: () => prompt });
  const input = { ...planned.input, model, budget, outlook, edits: toEdits(link, planned.kept, options.results ?? {}) };
  // What a refused start leaves behind belongs to the run that has the id, and would outlast the origin's deletion.
  if (!(await describe(link.temporal, id)) && (await startRun(link.temporal, link.taskQueue, id, input))) return id;
  throw new UsageError(`A run with the id ${id} exists. Give the fork another.`, { code: 'AlreadyExists' });
}

function toEdits(link: Link, log: Logged[], results: Record<string, string>): RunInput['edits'] {
  const { items } = buildTranscript(toEntries(log));
  const edits = Object.entries(results).map(([call, content]) => {
    const { step, index, id } = findResult(log, call);
    checkSize(link, 'result', content);
    if (!items.some((item) => item.type === 'result' && samePlace(item, { step, index }))) {
      throw new UsageError(
        `A summary had replaced the result of ${call} by then, so an edit would change nothing. Fork at step ${step}.`,
      );
    }
    return { step, index, id, content: content.toWellFormed() };
  });
  return edits.length > 0 ? edits : undefined;
}
