import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { pMapIterable } from 'p-map';
import { awaitEndHook } from '../end-hook.js';
import { type Link, linkToUi, listener, retryRead } from '../link.js';
import { listRuns } from '../list.js';
import { RunHandle } from '../run-handle.js';
import { cancel } from '../steering.js';
import { backOff } from '../../common/backoff.js';
import { errorMessage, UsageError } from '../../common/errors.js';
import { shellWord } from '../../common/labels.js';
import { checkArgument, checkNoOptions, checkOptions, is } from '../../common/options.js';
import { iso } from '../../common/text.js';
import { millis } from '../../history/execution.js';
import { readInput } from '../../history/input.js';
import { awaitClose, describe, isTransient, readStatus } from '../../history/live.js';
import type { ExecutionInfo } from '../../history/payloads/decode.js';
import { isUnknownRun } from '../../history/reader.js';
import { whileOpen } from '../../history/start.js';
import { RUN_WORKFLOW } from '../../log/protocol.js';
import type { RunReport, RunStatus } from '../../log/report.js';
import type { XlsxOptions } from '../../table/xlsx/write.js';
import { readRowChanges, type RowChanges } from './changes.js';
import { type BatchDiff, diffBatches, EXPECTED, type Expected } from './diff.js';
import { BATCH_FORK_OPTIONS, type BatchForkOptions, forkBatch } from './fork.js';
import { readBatch, type StoredBatch } from '../../history/batch/stored.js';
import { readItems } from '../../history/batch/items.js';
import { LIMIT_OPTIONS, type LimitOptions, MAX_CONCURRENCY, mergeLimits, notABatch, relaunch } from './launch.js';
import { describeItem, readResults, type RowResult, surveyRows, tabulateResults } from './results.js';
import { type BatchProgress, describeLeftOut, readProgress } from './progress.js';
import { BATCH_WORKFLOW, type BatchInput, type BatchItem, type Table } from '../../jobs/batch.js';
import { countResting } from './resting.js';
import { type Triage, triage } from './triage.js';

/** Each open run takes a read of its history. */
const MAX_OPEN_IN_TRIAGE = 300;

export interface RowReport<Output = unknown> extends Pick<RowResult, 'id' | 'key' | 'prompt' | 'context'> {
  report?: RunReport<Output>;
  unreadable?: string;
}

/** Runs of one agent, one for each item, under one budget. */
export class BatchHandle<Output = unknown> {
  readonly #link: Link;
  /** Progress is asked for often, and these change only with a launch. */
  #leftOut?: { launch: ExecutionInfo['firstRunId']; notices: string[] };

  constructor(
    link: Link,
    readonly id: string,
    /** False if a batch under this id was open, and was left as it is. */
    readonly isNew = false,
  ) {
    this.#link = link;
  }

  get url(): string | undefined {
    return linkToUi(this.#link, this.id);
  }

  /** Its counts, its cost and its projection. */
  async progress(): Promise<BatchProgress> {
    checkNoOptions('progress()', arguments[0]);
    const { temporal } = this.#link;
    const info = await this.#describe();
    if (!this.#leftOut || this.#leftOut.launch !== info.firstRunId) {
      const input = await readInput<BatchInput>(temporal, info.execution ?? {});
      this.#leftOut = { launch: info.firstRunId, notices: describeLeftOut(input) };
    }
    return readProgress(temporal, this.id, info, this.#leftOut.notices);
  }

  /** The times of its latest launch, the table that it was made from, and the batch that it is a fork of. */
  async details(): Promise<{ startedAt: string; endedAt?: string; table?: Table; forkOf?: string }> {
    checkNoOptions('details()', arguments[0]);
    const [{ startTime, closeTime }, { input }] = await Promise.all([this.#describe(), this.#read()]);
    const endedAt = closeTime ? iso(millis(closeTime)) : undefined;
    return { startedAt: iso(millis(startTime)), endedAt, table: input.table, forkOf: input.fork?.of };
  }

  /** The progress now and after each change, until the batch ends. */
  async *watch(signal = this.#link.closed): AsyncGenerator<BatchProgress> {
    checkArgument('watch()', 'its argument', signal, is.signal);
    const { temporal } = this.#link;
    const left = new AbortController();
    using _left = { [Symbol.dispose]: () => left.abort() };
    const closes = listener(this.#link, left.signal, () => awaitClose(temporal, this.id));
    for (let last = '', looks = 1; ; looks++) {
      const progress = await retryRead(this.#link, signal, () => this.progress());
      const hasEnded = progress.status !== 'running' && progress.status !== 'waiting';
      if (hasEnded)
        await retryRead(this.#link, signal, async () => awaitEndHook(temporal, await describe(temporal, this.id)));
      if (JSON.stringify(progress) !== last) yield progress;
      if (hasEnded) return;
      last = JSON.stringify(progress);
      const pauseMs = backOff(looks, { firstMs: 50, factor: 1.5, maxMs: 1000 });
      await Promise.race([sleep(pauseMs, undefined, { signal }), closes()]);
    }
  }

  /** Resolves once the batch has ended, or all that is left of it waits. */
  async wait(): Promise<BatchProgress> {
    checkNoOptions('wait()', arguments[0]);
    const read = <T>(work: () => Promise<T>) => retryRead(this.#link, this.#link.closed, work);
    for (let looks = 1; ; await sleep(backOff(looks++, { firstMs: 50, maxMs: 1000 }))) {
      for await (const progress of this.watch()) {
        if (progress.status === 'running') continue;
        // A run that has just got its decision may not have told the batch yet.
        if (
          progress.status !== 'waiting' ||
          (await read(() => countResting(this.#link.temporal, this.id))) === progress.counts.waiting
        )
          return progress;
        break;
      }
    }
  }

  /** Each item's status, answer and cost, in their order. It is much quicker than `reports()`. */
  async *results(options: { times?: boolean } = {}): AsyncGenerator<RowResult<Output>> {
    checkOptions('results()', options, { times: is.boolean });
    yield* readResults(this.#link.temporal, this.id, await this.#read(), options) as AsyncGenerator<RowResult<Output>>;
  }

  /** The input's columns and the results, in pieces, as `writeFile` takes them. */
  async *csv(): AsyncGenerator<string> {
    checkNoOptions('csv()', arguments[0]);
    const [{ toCsv }, batch] = await Promise.all([import('../../table/csv.js'), this.#read()]);
    yield* toCsv(tabulateResults(this.#link.temporal, batch), batch.input.table?.delimiter);
  }

  /** What `csv()` gives, as an Excel workbook in which text stays text. */
  async *xlsx(options?: XlsxOptions): AsyncGenerator<Buffer> {
    checkOptions('xlsx()', options, { onShortened: is.function });
    const [{ toXlsx }, batch] = await Promise.all([import('../../table/xlsx/write.js'), this.#read()]);
    yield* toXlsx(tabulateResults(this.#link.temporal, batch), options);
  }

  /** The failures by cause, each tool's errors, and the cost by agent and model. */
  async triage(): Promise<Triage> {
    checkNoOptions('triage()', arguments[0]);
    const batch = await this.#read();
    const onlyEnded = batch.memo.counts.running + batch.memo.counts.waiting > MAX_OPEN_IN_TRIAGE;
    return {
      ...(await triage(surveyRows(this.#link.temporal, batch, { onlyEnded }))),
      ...(onlyEnded && { onlyEnded }),
    };
  }

  /** In the order of the items. A run that has not started, or cannot be read, has no report. */
  async *reports(): AsyncGenerator<RowReport<Output>> {
    checkNoOptions('reports()', arguments[0]);
    const { input } = await this.#read();
    const read = async (given: BatchItem): Promise<RowReport<Output>> => {
      const [item, run] = [describeItem(this.id, given), new RunHandle<Output>(this.#link, given.id)];
      try {
        return { ...item, report: await run.report() };
      } catch (error) {
        if (isUnknownRun(error)) return { ...item, report: undefined };
        if (isTransient(error)) throw error;
        return { ...item, unreadable: errorMessage(error) };
      }
    };
    for await (const items of readItems(this.#link.temporal, input))
      yield* pMapIterable(items, read, { concurrency: 8 });
    for await (const items of readItems(this.#link.temporal, input.removed ?? {})) {
      for await (const row of pMapIterable(items, read, { concurrency: 8 }))
        if (row.report ?? row.unreadable) yield row;
    }
  }

  /** Goes on with what failed, was cancelled or never started, under any new limits. The batch may be open. */
  async resume(options: LimitOptions = {}): Promise<void> {
    checkOptions('resume()', options, LIMIT_OPTIONS);
    const before = await this.#describe();
    const { input } = await this.#read();
    // A batch that is being cancelled would end without acting on the signal.
    if ((await describe(this.#link.temporal, this.id))?.workflowExtendedInfo?.cancelRequested)
      await cancel(this.#link, this.id, before.firstRunId);
    const signal = this.#link.temporal.workflow.getHandle(this.id).signal('resume', mergeLimits(input, options));
    if (!(await whileOpen(signal))) {
      // One of its runs may have opened it again meanwhile, only to borrow.
      return (await relaunch(this.#link, this.id, await this.#read(), options)) ? undefined : this.resume(options);
    }
    const isUnmoved = ({ execution, closeTime }: ExecutionInfo) =>
      execution?.runId === before.execution?.runId && !closeTime;
    while (isUnmoved(await retryRead(this.#link, this.#link.closed, () => this.#describe()))) await sleep(100);
  }

  /** Starts a batch whose run `NEW/KEY` is the fork of this one's `KEY`. */
  async fork(options: BatchForkOptions = {}): Promise<BatchHandle<Output>> {
    checkOptions('fork()', options, BATCH_FORK_OPTIONS);
    const { id, isNew } = await forkBatch(this.#link, this.id, await this.#read(), options);
    return new BatchHandle(this.#link, id, isNew);
  }

  /** Which rows differ in that batch. With `expect`, also how well each side agrees with the input's labels. */
  async diff(other: BatchHandle | string, options: { expect?: Expected[] } = {}): Promise<BatchDiff> {
    checkArgument(
      'diff()',
      'the other batch',
      other,
      is.required(is.either(is.having('progress', 'a handle'), is.string)),
    );
    checkOptions('diff()', options, { expect: is.listOf(EXPECTED) });
    const read = async (id: string) => {
      const type = (await describe(this.#link.temporal, id))?.workflowExecutionInfo?.type?.name;
      if (type === RUN_WORKFLOW) throw new UsageError(`${id} is a run. Compare a batch with a batch, or two runs.`);
      return new BatchHandle(this.#link, id).#read();
    };
    const otherId = typeof other === 'string' ? other : other.id;
    return diffBatches(this.#link.temporal, await read(this.id), await read(otherId), options.expect ?? []);
  }

  /** The rows that changed files in their workspaces. With `branch`, it also makes each one's branch. */
  async *changes(options: { branch?: string } = {}): AsyncGenerator<RowChanges> {
    checkOptions('changes()', options, { branch: is.string });
    yield* readRowChanges(this.#link, await this.#read(), options.branch);
  }

  /** Cancels the batch and its open runs, also those that it left open when it stopped. Gives its status then. */
  async cancel(): Promise<RunStatus> {
    checkNoOptions('cancel()', arguments[0]);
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
    if (info) throw notABatch(this.id);
    throw new UsageError(`There is no batch ${shellWord(this.id)}. See: longhaul list`, { code: 'NotFound' });
  }

  async #read(): Promise<StoredBatch> {
    await this.#describe();
    return (await readBatch(this.#link.temporal, this.id)) as StoredBatch;
  }
}
