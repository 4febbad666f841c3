import { UsageError } from '../common/errors.js';
import { joinLogs, toEntries, upToStep } from '../history/lineage.js';
import type { RunReader } from '../history/reader.js';
import { findResult } from '../history/results.js';
import { startRun } from '../history/start.js';
import { samePlace } from '../log/entries.js';
import type { RunInput } from '../log/input.js';
import type { Logged } from '../log/log.js';
import type { Prompt } from '../log/content.js';
import type { Budget } from '../log/spec.js';
import { buildTranscript } from '../log/transcript.js';
import { checkBudget, checkId, checkSize, type Link, newId, readUserPrompt } from './link.js';

export interface ForkOptions {
  /** The fork starts with steps 1 to this one, their results included. */
  step: number;
  id?: string;
  /** A message that follows that step. At step 0 it replaces the first prompt. */
  prompt?: Prompt;
  model?: string;
  /** Replacement results, by `CALL` or `STEP:CALL`. */
  results?: Record<string, string>;
  /** Lets calls that are not idempotent run without approval. */
  live?: boolean;
  budget?: Partial<Budget>;
}

/** Starts the fork, and returns its id. */
export async function fork(link: Link, reader: RunReader, options: ForkOptions): Promise<string> {
  const { step, model, budget, id = newId('fork') } = options;
  checkId(id);
  checkBudget(budget);
  const prompt = options.prompt === undefined ? undefined : await readUserPrompt(link, 'prompt', options.prompt);
  const snapshot = await reader.snapshot();
  const { step: steps, labels } = await reader.state(snapshot);
  if (!Number.isInteger(step) || step < 0 || step > steps) {
    throw new UsageError(
      `The run ${reader.id} has ${steps} steps, so it cannot be forked at ${step}. Name a step from 0 to ${steps}.`,
    );
  }
  const [origin] = await reader.lineage(snapshot.current, step);
  if (!origin?.isSelfContained || (origin.inheritedStep ?? 0) > step) {
    throw new UsageError(
      `The history of step ${step} is gone, deleted by the namespace's retention. Fork at a later step.`,
    );
  }
  const edits = toEdits(link, upToStep(joinLogs([origin]), step), options.results ?? {});
  const from = { id: origin.id, execution: origin.runId, step };
  const input: RunInput = { from, prompt, model, budget, edits, labels, guarded: !options.live };
  if (await startRun(link.temporal, link.taskQueue, id, input)) return id;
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
