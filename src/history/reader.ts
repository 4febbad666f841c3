import type { Client } from '@temporalio/client';
import { UsageError } from '../common/errors.js';
import { fold } from '../log/fold.js';
import type { Origin } from '../log/input.js';
import type { Ending, Logged } from '../log/log.js';
import type { RunState } from '../log/state.js';
import type { Execution } from './execution.js';
import { joinLogs, readLineage, toEntries } from './lineage.js';
import { describe, type Description, executionId, isOpen, LiveExecution } from './live.js';

export interface Snapshot {
  description: Description;
  current: LiveExecution;
  ending: Ending | undefined;
}

export const isUnknownRun = (error: unknown): boolean => error instanceof UsageError && error.code === 'NotFound';

/** Reads a run across its executions, and never reads an event twice. */
export class RunReader {
  readonly #executions = new Map<string, LiveExecution>();

  constructor(
    readonly client: Client,
    readonly id: string,
  ) {}

  async describe(): Promise<Description> {
    const description = await describe(this.client, this.id);
    if (description) return description;
    throw new UsageError(`There is no run with the id ${JSON.stringify(this.id)}. See the runs with: longhaul list`, {
      code: 'NotFound',
    });
  }

  /** The run's latest execution, as it stands. */
  async snapshot(): Promise<Snapshot> {
    for (;;) {
      const description = await this.describe();
      const runId = executionId(description);
      const current = this.#executions.get(runId) ?? new LiveExecution(this.client, this.id, runId);
      this.#executions.set(runId, current);
      await current.catchUp(description);
      // If it closed between the two reads, it may have a successor.
      const { ending } = current;
      if (ending !== 'continued' && !(ending && isOpen(description))) return { description, current, ending };
    }
  }

  async state({ current }: Snapshot): Promise<RunState> {
    return fold(toEntries(current.isSelfContained ? joinLogs([current]) : await this.log(current, Infinity)));
  }

  /** The log with every step after `step`, or the whole log. */
  async log(current: Execution, step?: number): Promise<Logged[]> {
    return joinLogs(await this.lineage(current, step));
  }

  /** The executions that hold every step after `step`, or the whole run. */
  async lineage(current: Execution, step?: number): Promise<Execution[]> {
    if (step === undefined) await this.#readPredecessors(current);
    // A run that stopped before its first reply has its prompt in the execution before.
    const isEnough = ({ id, inheritedStep = 0, input: { from } }: Execution) =>
      step !== undefined && inheritedStep <= step && !(step === 0 && from?.id === id);
    return readLineage(current, (origin) => this.#open(origin), isEnough);
  }

  /** An execution names its predecessor in its first event, so the rest of it is read beside that one. */
  async #readPredecessors({ input: { from } }: Execution): Promise<void> {
    if (!from || this.#executions.has(from.execution)) return;
    const description = await describe(this.client, from.id, from.execution);
    if (!description) return;
    const previous = new LiveExecution(this.client, from.id, from.execution);
    await previous.readMore();
    await Promise.all([previous.catchUp(description), this.#readPredecessors(previous)]);
    this.#executions.set(from.execution, previous);
  }

  async #open(origin: Origin): Promise<Execution | undefined> {
    const known = this.#executions.get(origin.execution);
    if (known) {
      const description = known.isComplete ? undefined : await describe(this.client, known.id, known.runId);
      if (description) await known.catchUp(description);
      return known;
    }
    const opened = await LiveExecution.open(this.client, origin);
    if (opened) this.#executions.set(origin.execution, opened);
    return opened;
  }
}
