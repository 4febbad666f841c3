import {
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
import type { BatchInput, BatchItem, BatchLimits, BatchMemo, MemberNews } from '../core/batch.js';
import { verbatim } from '../core/labels.js';
import { Ledger } from '../core/ledger.js';
import type { Signals } from '../core/protocol.js';
import { toWorkflowFailure } from './failure.js';
import { signal } from './oversight.js';
import { schedule } from './schedule.js';

const MAX_EVENTS = 4000;
const SURVEY_PAGE = 200;

/** One run for each item, a few at a time, under one budget. The runs are workflows of their own. */
export async function agentBatch(input: BatchInput): Promise<BatchMemo> {
  const ledger = new Ledger(input);
  let isResumed = false;
  try {
    if (!input.carried) await takeStock(ledger, input);
    setHandler(defineSignal<[MemberNews]>('member'), (news) => ledger.hear(news));
    setHandler(defineSignal<[BatchLimits]>('resume'), (limits) => {
      Object.assign(input, limits);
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
      await awaitNews(ledger);
    }
  } catch (error) {
    if (isCancellation(error)) await cancelMembers(ledger);
    throw error;
  }
  if (ledger.stopped) throw toWorkflowFailure(ledger.stopped, ledger.sealed);
  return ledger.memo();
}

/** Learns what an earlier launch left. */
async function takeStock(ledger: Ledger, { items, relaunch }: BatchInput): Promise<void> {
  await survey(ledger, relaunch ? items.map(({ id }) => id) : []);
  ledger.reopen();
}

async function survey(ledger: Ledger, ids: string[], keep = (_news: MemberNews) => true): Promise<void> {
  for (let from = 0; from === 0 || from < ids.length; from += SURVEY_PAGE) {
    const page = ids.slice(from, from + SURVEY_PAGE);
    const { members, sealed } = await schedule('surveyMembers', page, 'Check on the runs');
    ledger.sealed = sealed;
    const news = members.map((member, index) => ({ ...member, id: page[index] as string }));
    for (const each of news.filter(keep)) ledger.hear(each);
  }
}

async function giveTurns(ledger: Ledger, input: BatchInput): Promise<void> {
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

/** A run that is terminated says nothing, so after a silence the batch looks for itself. */
async function awaitNews(ledger: Ledger): Promise<void> {
  if (await condition(() => ledger.hasNews, ledger.ids('running').length > 0 ? '30 seconds' : '1 hour')) return;
  const open = ledger.ids('running', 'asking');
  const hasEnded = ({ status }: MemberNews) => ['completed', 'failed', 'cancelled'].includes(status);
  await survey(ledger, open.length > 0 ? open : ledger.ids('waiting'), hasEnded);
}

function cancelMembers(ledger: Ledger): Promise<void> {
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
