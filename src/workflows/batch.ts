import {
  ActivityFailure,
  CancellationScope,
  CancelledFailure,
  condition,
  defineSignal,
  isCancellation,
  makeContinueAsNewFunc,
  setCurrentDetails,
  setHandler,
  upsertMemo,
  workflowInfo,
} from '@temporalio/workflow';
import { errorMessage } from '../common/errors.js';
import { verbatim } from '../common/labels.js';
import { BatchAlerts } from '../jobs/alerts.js';
import { type BatchInput, type BatchLimits, type BatchMemo, batchProblem, type Launch, toKey } from '../jobs/batch.js';
import { Scheduler } from '../jobs/scheduler.js';
import { describeOutlook } from '../jobs/words.js';
import { checkFormat, FORMAT } from '../log/format.js';
import type { Outlook } from '../log/route.js';
import { announceBatchEnd } from './end.js';
import { toWorkflowFailure } from './failure.js';
import { startHook } from './hook.js';
import { Job } from './job.js';
import { schedule } from './schedule.js';

const CANCEL_PAGE = 200;
/** A cancel waits this long for its runs to close. */
const STOPS_WITHIN_MS = { least: 60_000, perRun: 100 };

/** One run for each item, a few at a time, under one ledger. The runs are workflows of their own. */
export async function runBatch(input: BatchInput): Promise<BatchMemo> {
  checkFormat(input ?? {});
  const problem = batchProblem(input);
  if (problem) throw toWorkflowFailure({ type: 'InvalidInput', message: `The batch cannot start: ${problem}.` }, false);
  // Its runs take their format from this input, which has none if the batch was started by hand.
  if (input.format !== FORMAT) await makeContinueAsNewFunc({})({ ...input, format: FORMAT });
  const batch = new Batch(input);
  await CancellationScope.nonCancellable(() => batch.open());
  try {
    while (!(await batch.work())) await batch.job.awaitNews(batch.scheduler.wakeAt(Date.now()));
  } catch (error) {
    if (isCancellation(error)) await CancellationScope.nonCancellable(() => batch.cancel());
    throw error;
  }
  const { stopped, isEncrypted } = batch.scheduler;
  if (stopped) throw toWorkflowFailure(stopped, isEncrypted);
  return batch.scheduler.memo(Date.now());
}

class Batch {
  readonly id = workflowInfo().workflowId;
  readonly scheduler: Scheduler;
  readonly job: Job;
  readonly #alerts: BatchAlerts;
  #isResumed = false;
  #published = '';
  #announced = '';

  constructor(private readonly input: BatchInput) {
    this.scheduler = new Scheduler(input, Date.now());
    this.job = new Job(this.id, this.scheduler);
    this.#alerts = new BatchAlerts(this.id, input);
    this.scheduler.onFailure = (run, error) => this.#alerts.noteFailure(run, error, !!this.scheduler.ledger.refusal);
  }

  /** Learns from Temporal's own record what earlier launches have left. */
  async open(): Promise<void> {
    const { input, scheduler, job } = this;
    if (input.relaunch && !input.carried) {
      const ids = (input.items ?? [])
        .slice(0, scheduler.queue.rows.splice(0).length)
        .map(({ id, hasRun }) => ({ id, hasRun }));
      const pages = scheduler.queue.unreadPages;
      const read = await schedule('readRows', { ids, pages, surveyOf: this.id }, 'Check on the runs').catch(
        (error: unknown) => {
          throw toWorkflowFailure(
            { type: 'Internal', message: errorMessage((error as Error).cause) },
            scheduler.isEncrypted,
          );
        },
      );
      scheduler.add(read, pages);
      const unbooked = await job.restore(input.tracked, input.resume);
      scheduler.countEarlier(input.spentBefore);
      for (const collected of unbooked) scheduler.collect(collected);
      if (input.resume) scheduler.requeue(Date.now());
    }
    job.listen();
    setHandler(defineSignal<[BatchLimits]>('resume'), (limits) => {
      if (batchProblem({ ...input, ...limits })) return;
      Object.assign(input, limits, { lendsOnly: undefined });
      scheduler.requeue(Date.now());
      this.#alerts.forgetFailures();
      this.#isResumed = job.hasNews = true;
    });
  }

  /** Acts on the news. True once the batch has ended. */
  async work(): Promise<boolean> {
    const { scheduler, job, input } = this;
    await this.#stopAtFault(() => this.#readRows());
    job.hasNews = false;
    const notices = scheduler.ledger.answer().map((notice) => ({ ...notice, trial: scheduler.trialOf(notice.run) }));
    const launches = scheduler.launch(Date.now());
    const outlook = notices.length + launches.length > 0 ? scheduler.outlook(this.id, Date.now()) : undefined;
    const coming = Math.min(scheduler.queue.length, 10_000);
    // A launch that is still under way would start runs behind a cancel's back.
    const done = await Promise.allSettled([
      this.#stopAtFault(() => job.send({ notices, outlook })),
      this.#stopAtFault(async () => outlook && this.#launch(launches, outlook)),
      job.tend(() => this.#publish(), { coming, deadline: input.deadline }),
      this.#alert(),
    ]);
    for (const each of done) if (each.status === 'rejected') throw each.reason;
    // A cancel would not pass to the next execution.
    if (CancellationScope.current().consideredCancelled) throw new CancelledFailure('Cancelled');
    if (!job.hasNews && scheduler.isDone()) {
      await this.#announceEnd();
      return !job.hasNews;
    }
    // After a resume, a new execution has the new limits in its input, where clients read them.
    if (this.#isResumed || job.isLong) {
      const carried = { ...scheduler.save(), alerts: this.#alerts.saved };
      await makeContinueAsNewFunc({ memo: { longhaulBatch: scheduler.memo(Date.now()) } })({ ...input, carried });
    }
    job.watch(scheduler.ledger.open.filter(({ isWorking }) => isWorking));
    return false;
  }

  async #alert(): Promise<void> {
    const { agent, dry, fork } = this.input;
    const alerts = this.#alerts.take(this.scheduler.memo(Date.now()), Date.now());
    if (!dry && !fork?.dry) await Promise.all(alerts.map((alert) => startHook({ agent, alert }, alert.runId)));
  }

  /** A report that comes meanwhile keeps the batch open. Unless that changes its end, `onEnd` hears of it once. */
  async #announceEnd(): Promise<void> {
    const memo = this.scheduler.memo(Date.now());
    const end = JSON.stringify([memo.counts, memo.usd]);
    if (end === this.#announced) return;
    this.#announced = end;
    await announceBatchEnd(this.input, memo);
  }

  /** The runs that are open go on, so the batch still serves them. */
  async #stopAtFault(work: () => Promise<unknown>): Promise<void> {
    await work().catch((error: unknown) => {
      if (isCancellation(error) || !(error instanceof ActivityFailure)) throw error;
      this.scheduler.stopped ??= { type: 'Internal', message: errorMessage(error.cause) };
      this.job.hasNews = true;
    });
  }

  async #readRows(): Promise<void> {
    while (this.scheduler.needsRows) {
      const pages = this.scheduler.queue.unreadPages.slice(0, 1);
      this.scheduler.add(await schedule('readRows', { ids: [], pages }, 'Read more rows'), pages);
    }
  }

  async #launch(launches: Launch[], outlook: Outlook): Promise<void> {
    const [first] = launches;
    if (!first) return;
    const { items, pages, agent, steps, needsPrice, context, labels, fork, model, dry } = this.input;
    const runs = launches.map(({ id, page = -1, ...launch }) => {
      const item = launch.isRequeued
        ? { id }
        : (items?.find((each) => each.id === id) ?? { id, page: pages?.[page]?.claim });
      return { ...launch, item };
    });
    const task = { batch: this.id, runs, outlook, agent, steps, needsPrice, context, labels, fork, model, dry };
    const others = runs.length > 1 ? ` and ${runs.length - 1} more` : '';
    this.job.take(await schedule('launchRuns', task, `Start ${verbatim(toKey(this.id, first.id), 60)}${others}`));
  }

  /** Cancels the message batches and the open runs, also one that goes on meanwhile, and waits until those have closed. */
  async cancel(): Promise<void> {
    const { scheduler, job } = this;
    const { ledger } = scheduler;
    scheduler.isCancelled = true;
    const until = Date.now() + STOPS_WITHIN_MS.least + ledger.open.length * STOPS_WITHIN_MS.perRun;
    const cancelled = new Set<string>();
    do {
      job.hasNews = false;
      scheduler.pool.abandonAll();
      await job.tend(() => this.#publish());
      const tops = ledger.open.flatMap((family) => family.find(family.top) ?? []);
      const fresh = tops.filter(({ run, seq, status }) => status !== 'ending' && !cancelled.has(`${seq} ${run}`));
      for (const { run, seq } of fresh) cancelled.add(`${seq} ${run}`);
      while (fresh.length > 0) {
        await schedule('cancelRuns', { runs: fresh.splice(0, CANCEL_PAGE).map(({ run }) => run) }, 'Cancel the runs');
      }
      job.watch(ledger.open);
    } while (
      (job.hasNews || ledger.open.length > 0) &&
      (await condition(() => job.hasNews, Math.max(1, until - Date.now()))) &&
      Date.now() < until
    );
    this.#publish();
    await announceBatchEnd(this.input, scheduler.memo(Date.now()), 'cancelled');
  }

  /** Updates what clients and the Temporal UI show of the batch. */
  #publish(): void {
    const memo = this.scheduler.memo(Date.now());
    if (JSON.stringify(memo) === this.#published) return;
    this.#published = JSON.stringify(memo);
    upsertMemo({ longhaulBatch: memo });
    // Outside a code span, the UI takes what is between two dollar signs for a formula.
    setCurrentDetails(verbatim(describeOutlook(memo), 300));
  }
}
