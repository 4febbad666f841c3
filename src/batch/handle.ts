import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { awaitEndHook } from '../client/end-hook.js';
import {
  checkBudget,
  checkId,
  getLimits,
  type Link,
  linkToUi,
  newId,
  readUserPrompt,
  retryRead,
} from '../client/link.js';
import { listRuns, readStatus } from '../client/list.js';
import { RunHandle } from '../client/run-handle.js';
import { cancel, whileOpen } from '../client/steering.js';
import { errorMessage, type RunError, UsageError } from '../common/errors.js';
import { shellWord } from '../common/labels.js';
import { describe, getConverter, isTransient } from '../history/live.js';
import { type ExecutionInfo, readMemo } from '../history/payloads/decode.js';
import { isUnknownRun } from '../history/reader.js';
import { type Prompt, promptToText } from '../log/content.js';
import type { RunInput } from '../log/input.js';
import type { RunReport, RunStatus } from '../log/report.js';
import { type Budget, DEFAULT_BUDGET } from '../log/spec.js';
import { dropDeleted, readBatch, startBatch } from './history.js';
import { BATCH_WORKFLOW, type BatchInput, type BatchItem, type BatchLimits, type BatchMemo } from './protocol.js';
import { Scheduler } from './scheduler.js';

const MAX_RUNS = 10_000;
const MAX_CONCURRENCY = 500;

export interface BatchOptions extends Pick<RunInput, 'context' | 'labels'> {
  id?: string;
  /** Runs at work at one time. One that waits for a person does not count. Default 10. */
  concurrency?: number;
  /** `usd` is for all runs together, 25 by default. `steps` is for each. */
  budget?: Partial<Budget>;
}

export interface BatchProgress extends Omit<BatchMemo, 'stopped'> {
  id: string;
  /** `waiting`: all that is left waits for a person, or sleeps. `completed`: every run has ended, well or not. */
  status: RunStatus;
  error?: RunError;
}

/** Runs of one agent, one for each prompt, under one budget. */
export class BatchHandle {
  readonly #link: Link;

  constructor(
    link: Link,
    readonly id: string,
    /** False if a batch under this id was open, and was left as it is. */
    readonly isNew = false,
  ) {
    this.#link = link;
  }

  static async start(
    link: Link,
    agent: string | undefined,
    prompts: readonly Prompt[],
    options: BatchOptions,
  ): Promise<BatchHandle> {
    const id = checkId(options.id ?? newId('batch'));
    const items = await toItems(link, id, prompts);
    const earlier = options.id && (await describe(link.temporal, id)) ? new BatchHandle(link, id) : undefined;
    const before = earlier && (await earlier.#input());
    if (before && agent !== undefined) await checkSameAgent(link, id, agent, before);
    const spent = earlier && (await earlier.progress()).usd;
    const input = {
      ...before,
      agent: agent ?? before?.agent,
      context: options.context ?? before?.context,
      labels: options.labels ?? before?.labels,
      items,
      spentBefore: spent,
      relaunch: !!earlier,
      resume: false,
    };
    return new BatchHandle(link, id, await launch(link, id, input, options));
  }

  get url(): string | undefined {
    return linkToUi(this.#link, this.id);
  }

  async progress(): Promise<BatchProgress> {
    const info = await this.#describe();
    const stored = await readMemo<BatchMemo>(getConverter(this.#link.temporal), info, 'longhaulBatch');
    const { stopped: error, ...memo } = stored ?? new Scheduler({ items: [], concurrency: 1, usd: 0 }).memo();
    const { running, waiting, queued } = memo.counts;
    const status = readStatus(info, stored);
    const isIdle = status === 'running' && waiting > 0 && running + queued === 0;
    return { id: this.id, status: isIdle ? 'waiting' : status, ...memo, error };
  }

  /** The progress now and after each change, until the batch ends. */
  async *watch(signal = this.#link.closed): AsyncGenerator<BatchProgress> {
    for (let last = '', pause = 50; ; pause = Math.min(pause * 1.5, 1000)) {
      const progress = await retryRead(this.#link, signal, () => this.progress());
      const hasEnded = progress.status !== 'running' && progress.status !== 'waiting';
      const { temporal } = this.#link;
      if (hasEnded)
        await retryRead(this.#link, signal, async () => awaitEndHook(temporal, await describe(temporal, this.id)));
      if (JSON.stringify(progress) !== last) yield progress;
      if (hasEnded) return;
      last = JSON.stringify(progress);
      await sleep(pause, undefined, { signal });
    }
  }

  /** Resolves once the batch has ended, or all that is left of it waits. */
  async wait(): Promise<BatchProgress> {
    for await (const progress of this.watch()) if (progress.status !== 'running') return progress;
    return this.progress();
  }

  /** In the order of the prompts. A run that has not started, or cannot be read, has no report. */
  async *reports(): AsyncGenerator<{ id: string; prompt: string; report?: RunReport; unreadable?: string }> {
    const { items } = await this.#input();
    const hasEnded = !!(await this.#describe()).closeTime;
    const read = async ({ id, prompt }: BatchItem) => {
      const [item, run] = [{ id, prompt: promptToText(prompt) }, new RunHandle(this.#link, id)];
      try {
        const report = await run.report();
        if (!hasEnded || report.status !== 'running') return { ...item, report };
        // A run tells its batch of its end just before it closes.
        return { ...item, report: await run.wait({ signal: AbortSignal.timeout(1000) }).catch(() => run.report()) };
      } catch (error) {
        if (isUnknownRun(error)) return { ...item, report: undefined };
        if (isTransient(error)) throw error;
        return { ...item, unreadable: errorMessage(error) };
      }
    };
    for (let from = 0; from < items.length; from += 64) yield* await pLimit(8).map(items.slice(from, from + 64), read);
  }

  /** Goes on with what failed, was cancelled or never started, under any new limits. The batch may be open. */
  async resume(options: Pick<BatchOptions, 'concurrency' | 'budget'> = {}): Promise<void> {
    const before = await this.#describe();
    const input = await this.#input();
    const signal = this.#link.temporal.workflow.getHandle(this.id).signal('resume', mergeLimits(input, options));
    if (!(await whileOpen(signal))) {
      const spentBefore = (await this.progress()).usd;
      const items = await dropDeleted(this.#link.temporal, this.id, input.items);
      await launch(this.#link, this.id, { ...input, items, spentBefore, relaunch: true, resume: true }, options);
      return;
    }
    const isUnmoved = ({ execution, closeTime }: ExecutionInfo) =>
      execution?.runId === before.execution?.runId && !closeTime;
    while (isUnmoved(await retryRead(this.#link, this.#link.closed, () => this.#describe()))) await sleep(100);
  }

  /** Cancels the batch and its open runs, also those that it left open when it stopped. Gives its status then. */
  async cancel(): Promise<RunStatus> {
    await this.#describe();
    await cancel(this.#link, this.id);
    const open = await Promise.all(
      (['running', 'waiting'] as const).map((status) =>
        listRuns(this.#link, { batch: this.id, status, limit: Infinity }),
      ),
    );
    await pLimit(MAX_CONCURRENCY).map(open.flat(), ({ id }) => cancel(this.#link, id));
    return open.flat().length > 0 ? 'cancelled' : readStatus(await this.#describe());
  }

  async #describe(): Promise<ExecutionInfo> {
    const info = (await describe(this.#link.temporal, this.id))?.workflowExecutionInfo;
    if (info?.type?.name === BATCH_WORKFLOW) return info;
    throw new UsageError(
      info
        ? `${this.id} is not a batch. Give the batch another id.`
        : `There is no batch ${shellWord(this.id)}. See: longhaul list`,
      { code: info ? 'AlreadyExists' : 'NotFound' },
    );
  }

  async #input(): Promise<BatchInput> {
    await this.#describe();
    return (await readBatch(this.#link.temporal, this.id))?.input as BatchInput;
  }
}

/** The runs that the batch has already would pass for the new agent's. */
async function checkSameAgent(link: Link, batch: string, agent: string, before: BatchInput): Promise<void> {
  const earlier = before.agent ?? (await listRuns(link, { batch, limit: 1 }))[0]?.agent ?? agent;
  if (earlier === agent) return;
  throw new UsageError(
    `The batch ${batch} belongs to the agent ${earlier}. To run it with ${agent}, give it another id.`,
  );
}

/** What the options do not set stays as it was. */
function mergeLimits(before: Partial<BatchLimits>, options: BatchOptions): BatchLimits {
  const { budget, concurrency = before.concurrency ?? 10 } = options;
  checkBudget(budget);
  if (!Number.isInteger(concurrency) || concurrency < 1 || concurrency > MAX_CONCURRENCY) {
    throw new UsageError(`The concurrency must be a whole number from 1 to ${MAX_CONCURRENCY}, not ${concurrency}.`);
  }
  return {
    concurrency,
    usd: budget?.usd ?? before.usd ?? DEFAULT_BUDGET.usd,
    needsPrice: budget?.usd ? true : before.needsPrice,
    steps: budget?.steps ?? before.steps,
  };
}

function launch(
  link: Link,
  id: string,
  base: Partial<BatchInput> & Pick<BatchInput, 'items'>,
  options: BatchOptions,
): Promise<boolean> {
  const input: BatchInput = { ...base, ...mergeLimits(base, options) };
  const memo = { ...new Scheduler(input).memo(), usd: input.spentBefore ?? 0 };
  return startBatch(link.temporal, link.taskQueue, id, input, memo);
}

/** A run's id comes from its prompt, so that a second launch finds it even if the lines have moved. */
async function toItems(link: Link, batch: string, prompts: readonly Prompt[]): Promise<BatchItem[]> {
  if (prompts.length === 0 || prompts.length > MAX_RUNS) {
    throw new UsageError(
      `A batch takes 1 to ${MAX_RUNS} prompts, not ${prompts.length}.${prompts.length > 0 ? ' Split it.' : ''}`,
    );
  }
  const copies = new Map<string, number>();
  const items: BatchItem[] = [];
  for (const [index, given] of prompts.entries()) {
    const prompt = await readUserPrompt(link, 'prompt', given).catch((error: unknown) => {
      if (typeof given === 'string' && !given.trim())
        throw new UsageError(`Prompt ${index + 1} of the batch is empty. Remove it.`);
      throw error instanceof UsageError
        ? new UsageError(`In prompt ${index + 1} of the batch: ${error.message}`)
        : error;
    });
    const text = typeof given === 'string' ? given : JSON.stringify(given);
    const copy = (copies.get(text) ?? 0) + 1;
    copies.set(text, copy);
    const hash = createHash('sha256').update(`${batch}\n${copy}\n${text}`).digest('hex');
    items.push({ id: `${batch}/${hash.slice(0, 12)}`, prompt });
  }
  const limit = getLimits(link).prompt;
  if (Buffer.byteLength(JSON.stringify(items)) <= limit) return items;
  throw new UsageError(
    `The prompts of a batch may take ${limit} bytes together. Split it, or let a tool fetch the text.`,
  );
}
