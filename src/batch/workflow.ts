import {
  ActivityFailure,
  CancellationScope,
  condition,
  continueAsNew,
  defineSignal,
  getExternalWorkflowHandle,
  isCancellation,
  setHandler,
  upsertMemo,
  workflowInfo,
} from '@temporalio/workflow';
import { errorMessage } from '../common/errors.js';
import { verbatim } from '../common/labels.js';
import { checkFormat } from '../log/format.js';
import type { Signals } from '../log/protocol.js';
import { toWorkflowFailure } from '../workflows/failure.js';
import { schedule } from '../workflows/schedule.js';
import { signal } from '../workflows/status.js';
import { isFormat2 } from '../workflows/upgrade.js';
import {
  type BatchInput,
  type BatchItem,
  type BatchLimits,
  type BatchMemo,
  batchProblem,
  type MemberNews,
} from './protocol.js';
import { Scheduler } from './scheduler.js';

const MAX_EVENTS = 4000;
const SURVEY_PAGE = 200;
const CHECK_EVERY_MS = { busy: 10_000, idle: 600_000 };
/** The list of runs trails their ends. */
const INDEX_LAG_MS = 60_000;

/** One run for each item, a few at a time, under one budget. The runs are workflows of their own. */
export async function agentBatch(input: BatchInput): Promise<BatchMemo> {
  checkFormat(input ?? {});
  const problem = batchProblem(input);
  if (problem) throw toWorkflowFailure({ type: 'InvalidInput', message: `The batch cannot start: ${problem}.` }, false);
  const ledger = new Scheduler(input);
  const times = { news: Date.now(), check: Date.now() };
  let isResumed = false;
  try {
    if (!input.carried) await takeStock(ledger, input);
    setHandler(defineSignal<[MemberNews]>('member'), (news) => hear(ledger, news));
    setHandler(defineSignal<[BatchLimits]>('resume'), (limits) => {
      if (batchProblem({ ...input, ...limits })) return;
      Object.assign(input, limits, { lendsOnly: undefined });
      ledger.requeue();
      isResumed = true;
    });
    for (;;) {
      await giveTurns(ledger, input);
      upsertMemo({ longhaulBatch: ledger.memo() });
      if (ledger.isDone) break;
      // After a resume, a new execution has the new limits in its input, where clients read them.
      if (isResumed || workflowInfo().historyLength > MAX_EVENTS)
        await continueAsNew({ ...input, carried: ledger.snapshot() });
      await awaitNews(ledger, times);
    }
  } catch (error) {
    if (isCancellation(error)) await cancelMembers(ledger);
    if (isCancellation(error) || !(error instanceof ActivityFailure)) throw error;
    ledger.stopped = { type: 'Internal', message: errorMessage(error.cause) };
    upsertMemo({ longhaulBatch: ledger.memo() });
  }
  if (ledger.stopped) throw toWorkflowFailure(ledger.stopped, ledger.sealed);
  return ledger.memo();
}

/** Anyone can send a signal by hand, so one that makes no sense is ignored. */
function hear(ledger: Scheduler, news: MemberNews | undefined): void {
  if (!(news && news.usd >= 0) || ledger.hear(news) || news.status !== 'asking' || !isFormat2()) return;
  void signal(news.id, 'allowance', { refused: 'It no longer has this run. Give it a budget with --max-usd.' });
}

/** Learns what an earlier launch left. */
async function takeStock(ledger: Scheduler, { items, relaunch }: BatchInput): Promise<void> {
  await survey(ledger, relaunch ? items.map(({ id }) => id) : []);
  ledger.reopen();
}

async function survey(ledger: Scheduler, ids: string[], keep = (_news: MemberNews) => true): Promise<void> {
  for (let from = 0; from === 0 || from < ids.length; from += SURVEY_PAGE) {
    const page = ids.slice(from, from + SURVEY_PAGE);
    const { members, sealed } = await schedule('surveyMembers', page, 'Check on the runs');
    ledger.sealed = sealed;
    const news = members.map((member, index) => ({ ...member, id: page[index] as string }));
    for (const each of news.filter(keep)) ledger.hear(each);
  }
}

async function giveTurns(ledger: Scheduler, input: BatchInput): Promise<void> {
  await Promise.all(
    ledger.takeTurns().map(async ({ item, isOpen, answer }) => {
      if (!isOpen && 'usd' in answer) return launch(item, answer.usd, input);
      if (!(await signal(item.id, 'allowance', answer satisfies Signals['allowance']))) await survey(ledger, [item.id]);
    }),
  );
}

function launch(item: BatchItem, usd: number, { agent, steps, needsPrice }: BatchInput): Promise<void> {
  const task = { batch: workflowInfo().workflowId, item, agent, steps, usd, needsPrice };
  return schedule('launchMember', task, `Start ${verbatim(item.prompt, 60)}`);
}

/** A run that is terminated says nothing, so the batch looks for itself: often while it is busy, then ever less. */
async function awaitNews(ledger: Scheduler, times: { news: number; check: number }): Promise<void> {
  const idleMs = ledger.ids('running').length > 0 ? 0 : times.check - times.news;
  const due = times.check + Math.min(Math.max(idleMs / 2, CHECK_EVERY_MS.busy), CHECK_EVERY_MS.idle);
  const hasNews = await condition(() => ledger.hasNews, Math.max(1, due - Date.now()));
  if (hasNews) times.news = Date.now();
  if (!isFormat2()) return hasNews ? undefined : surveyOpenRuns(ledger);
  if (Date.now() < due && hasNews) return;
  const task = {
    batch: workflowInfo().workflowId,
    since: times.check - INDEX_LAG_MS,
    suspects: hasNews ? [] : ledger.ids('running'),
  };
  times.check = Date.now();
  const ended = await schedule('findEndedMembers', task, 'Check on the runs');
  const open = new Set(ledger.ids('running', 'waiting'));
  for (const news of ended) if (open.has(news.id)) ledger.hear(news);
}

/** What 0.1.0 did after a silence, which its histories need for their replay. */
function surveyOpenRuns(ledger: Scheduler): Promise<void> {
  const open = ledger.ids('running', 'asking');
  const hasEnded = ({ status }: MemberNews) => ['completed', 'failed', 'cancelled'].includes(status);
  return survey(ledger, open.length > 0 ? open : ledger.ids('waiting'), hasEnded);
}

function cancelMembers(ledger: Scheduler): Promise<void> {
  return CancellationScope.nonCancellable(async () => {
    const stillOpen = () => ledger.ids('running', 'asking', 'waiting');
    const open = stillOpen();
    for (let from = 0; from < open.length; from += SURVEY_PAGE) {
      const page = open.slice(from, from + SURVEY_PAGE);
      await Promise.allSettled(page.map((id) => getExternalWorkflowHandle(id).cancel()));
    }
    // A resume right after would take runs that are still stopping for ones at work.
    await condition(() => stillOpen().length === 0, '1 minute');
    ledger.markCancelled(stillOpen());
    upsertMemo({ longhaulBatch: ledger.memo() });
  });
}
