import {
  ActivityFailure,
  CancellationScope,
  CancelledFailure,
  condition,
  defineSignal,
  isCancellation,
  makeContinueAsNewFunc,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { errorMessage } from '../common/errors.js';
import { verbatim } from '../common/labels.js';
import { checkFormat, FORMAT } from '../log/format.js';
import type { Outlook } from '../log/route.js';
import { announceBatchEnd } from '../workflows/end.js';
import { toWorkflowFailure } from '../workflows/failure.js';
import { schedule, signal } from '../workflows/schedule.js';
import { awaitRefusals, cancelBatch, refuseQuestions } from './cancel.js';
import {
  type Allowance,
  type BatchInput,
  type BatchLimits,
  type BatchMemo,
  batchProblem,
  hasEnded,
  type Launch,
  type Row,
  type RunUpdate,
  toKey,
} from './protocol.js';
import { publish } from './publish.js';
import { Scheduler } from './scheduler.js';

/** With a deadline, thousands of runs may report without pause, and a replay must end before too many reports pile up. */
const MAX_EVENTS = { usual: 4000, withDeadline: 2000 };
/** Temporal's limit for one execution. */
const MAX_SIGNALS = 10_000;
const SURVEY_PAGE = 200;
const LAUNCH_PAGE = 100;
const CHECK_EVERY_MS = { busy: 10_000, idle: 600_000 };
/** How long a run that has ended may take to show in Temporal's search. */
const INDEX_LAG_MS = 60_000;

/** One run for each item, a few at a time, under one budget. The runs are workflows of their own. */
export async function runBatch(input: BatchInput): Promise<BatchMemo> {
  checkFormat(input ?? {});
  const problem = batchProblem(input);
  if (problem) throw toWorkflowFailure({ type: 'InvalidInput', message: `The batch cannot start: ${problem}.` }, false);
  // Its runs take their format from this input, which has none if the batch was started by hand.
  if (input.format !== FORMAT) await makeContinueAsNewFunc({})({ ...input, format: FORMAT });
  const scheduler = new Scheduler(input);
  const times = { change: Date.now(), check: Date.now() };
  let isResumed = false;
  try {
    if (!input.carried) await readEarlierLaunch(scheduler, input);
    if (input.carried?.mayHaveMissed) await survey(scheduler, scheduler.ids('running', 'batched', 'waiting'), hasEnded);
    setHandler(defineSignal<[RunUpdate]>('member'), (update) => receive(scheduler, update));
    setHandler(defineSignal<[BatchLimits]>('resume'), (limits) => {
      if (batchProblem({ ...input, ...limits })) return;
      Object.assign(input, limits, { lendsOnly: undefined });
      scheduler.requeue();
      isResumed = true;
    });
    for (;;) {
      while (scheduler.needsRows) await readPages(scheduler, 1);
      await fillSlots(scheduler, input);
      publish(scheduler);
      if (scheduler.isDone) {
        await announceBatchEnd(input, scheduler.memo());
        await awaitRefusals();
      }
      // A signal that came meanwhile may have brought more to do.
      if (scheduler.isDone) break;
      // After a resume, a new execution has the new limits in its input, where clients read them.
      const maxEvents = input.deadline ? MAX_EVENTS.withDeadline : MAX_EVENTS.usual;
      if (isResumed || workflowInfo().historyLength > maxEvents) await continueAsNew(scheduler, input);
      await awaitChange(scheduler, times);
    }
  } catch (error) {
    if (isCancellation(error)) await cancelBatch(scheduler, input);
    if (isCancellation(error) || !(error instanceof ActivityFailure)) throw error;
    scheduler.stopped = { type: 'Internal', message: errorMessage(error.cause) };
    publish(scheduler);
    await announceBatchEnd(input, scheduler.memo());
    await refuseQuestions(scheduler, 'It has stopped at a fault. Resume it to go on.');
    // A resume has come meanwhile.
    if (!scheduler.stopped) await continueAsNew(scheduler, input);
  }
  if (scheduler.stopped) throw toWorkflowFailure(scheduler.stopped, scheduler.isEncrypted);
  return scheduler.memo();
}

/** Without a memo of its own, the next execution would show the first one's counts until it has published. */
async function continueAsNew(scheduler: Scheduler, input: BatchInput): Promise<never> {
  await awaitRefusals();
  // A cancel would not pass to the next execution.
  if (CancellationScope.current().consideredCancelled) throw new CancelledFailure('Cancelled');
  const carried = { ...scheduler.snapshot(), mayHaveMissed: workflowInfo().historyLength > MAX_SIGNALS };
  return makeContinueAsNewFunc({ memo: { longhaulBatch: scheduler.memo() } })({ ...input, carried });
}

/** Anyone can send a signal by hand, so one that makes no sense is ignored. */
async function receive(scheduler: Scheduler, update: RunUpdate | undefined): Promise<void> {
  if (!(update && update.usd >= 0) || scheduler.update(update) || update.status !== 'asking') return;
  await signal(update.id, 'allowance', { refused: 'It no longer has this run. Give it a budget with --max-usd.' });
}

/** Learns what an earlier launch left. */
async function readEarlierLaunch(scheduler: Scheduler, { pages, relaunch }: BatchInput): Promise<void> {
  if (!pages) await survey(scheduler, relaunch ? scheduler.ids('queued') : []);
  else if (relaunch) await readPages(scheduler, pages.length, workflowInfo().workflowId);
  scheduler.reopen();
}

async function readPages(scheduler: Scheduler, count: number, surveyOf?: string): Promise<void> {
  const pages = scheduler.rows.unreadPages.slice(0, count);
  const read = await schedule('readPages', { pages, surveyOf }, surveyOf ? 'Check on the runs' : 'Read more rows');
  scheduler.isEncrypted = read.sealed;
  scheduler.rows.add(read, count);
}

async function survey(scheduler: Scheduler, ids: string[], keep = (_update: RunUpdate) => true): Promise<void> {
  for (let from = 0; from === 0 || from < ids.length; from += SURVEY_PAGE) {
    const page = ids.slice(from, from + SURVEY_PAGE);
    const { members, sealed } = await schedule('surveyMembers', page, 'Check on the runs');
    scheduler.isEncrypted = sealed;
    const updates = members.map((run, index) => ({ ...run, id: page[index] as string }));
    for (const each of updates.filter(keep)) scheduler.update(each);
  }
}

async function fillSlots(scheduler: Scheduler, input: BatchInput): Promise<void> {
  const grants = scheduler.fillSlots();
  const outlook = scheduler.outlook(workflowInfo().workflowId);
  const answers = grants
    .filter(({ isOpen }) => isOpen)
    .map(async ({ row, answer }) => {
      const allowance: Allowance = { ...answer, outlook: { ...outlook, trial: row.trial } };
      // What the run says meanwhile is newer than what the survey has found.
      const isSilent = () => scheduler.ids('running').includes(row.id);
      if (!(await signal(row.id, 'allowance', allowance))) await survey(scheduler, [row.id], isSilent);
    });
  const runs = grants.flatMap(({ row, isOpen, answer }) =>
    !isOpen && 'usd' in answer
      ? { item: findItem(input, row), trial: row.trial, isRequeued: row.isRequeued, ...answer }
      : [],
  );
  const launches = [];
  while (runs.length > 0) launches.push(launch(runs.splice(0, LAUNCH_PAGE), input, outlook));
  const work = [...answers, ...launches];
  // A launch that is still under way would start runs behind a cancel's back.
  await Promise.all(work).catch(async (error: unknown) => {
    await Promise.allSettled(work);
    throw error;
  });
}

const findItem = ({ items, pages }: BatchInput, { id, page = -1 }: Row): Launch['item'] =>
  items?.find((item) => item.id === id) ?? { id, page: pages?.[page]?.claim };

function launch(
  runs: Launch[],
  { agent, steps, needsPrice, context, labels, fork }: BatchInput,
  outlook: Outlook,
): Promise<void> {
  const task = { batch: workflowInfo().workflowId, runs, outlook, agent, steps, needsPrice, context, labels, fork };
  const others = runs.length > 1 ? ` and ${runs.length - 1} more` : '';
  return schedule('launchMember', task, `Start ${verbatim(toKey(task.batch, runs[0]?.item.id ?? ''), 60)}${others}`);
}

/** A run that is terminated says nothing, so the batch looks for itself: often while it is busy, then ever less. */
async function awaitChange(scheduler: Scheduler, times: { change: number; check: number }): Promise<void> {
  const idleMs = scheduler.rows.census.groups.running.length > 0 ? 0 : times.check - times.change;
  const pauseMs = Math.min(Math.max(idleMs / 2, CHECK_EVERY_MS.busy), CHECK_EVERY_MS.idle);
  const due = Math.min(times.check + pauseMs, scheduler.trialsEndAt);
  const hasChanged = await condition(() => scheduler.hasChanged, Math.max(1, due - Date.now()));
  if (hasChanged) times.change = Date.now();
  if (Date.now() < due && hasChanged) return;
  const task = {
    batch: workflowInfo().workflowId,
    since: times.check - INDEX_LAG_MS,
    suspects: hasChanged ? [] : scheduler.ids('running'),
  };
  times.check = Date.now();
  const ended = await schedule('findEndedMembers', task, 'Check on the runs');
  const open = new Set(scheduler.ids('running', 'batched', 'waiting'));
  for (const update of ended) if (open.has(update.id)) scheduler.update(update);
}
