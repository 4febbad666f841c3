import { randomUUID } from 'node:crypto';
import type { Client } from '@temporalio/client';
import { UsageError } from '../../common/errors.js';
import { planFork } from '../../history/fork.js';
import { toEntries } from '../../history/lineage.js';
import { RunReader } from '../../history/reader.js';
import { readPrompt } from '../../log/content.js';
import { fold } from '../../log/fold.js';
import type { RunInput } from '../../log/input.js';
import type { Logged } from '../../log/log.js';
import { type BatchFork, type BatchItem, keyOf } from '../../jobs/batch.js';

/** The input that starts one run of a forked batch. */
export async function planForkedRun(
  client: Client,
  batch: string,
  fork: BatchFork,
  item: BatchItem,
): Promise<RunInput> {
  const { of, step, dry, live, model } = fork;
  const { id, message, origin = `${of}/${keyOf(batch, item)}` } = item;

  function prompt(kept: Logged[], reached: number) {
    if (message === undefined || reached > 0) return message;
    // At step 0 a fork's message replaces the first prompt, so it has to bring what should stay of that.
    const first = fold(toEntries(kept)).inbox[0] ?? [];
    if (step > 0) return readPrompt([first, message].flat());
    const files = typeof first === 'string' ? [] : first.filter(({ type }) => type !== 'text');
    return files.length > 0 ? readPrompt([...files, message]) : message;
  }

  try {
    const { input } = await planFork(new RunReader(client, origin), { id, step, orLast: true, dry, live, prompt });
    return { ...input, model };
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    // This run finds no history and fails with that reason, so one lost origin does not stop the batch.
    return { from: { id: origin, execution: randomUUID(), step }, guarded: dry ? 'dry' : !live };
  }
}
