import {
  allHandlersFinished,
  condition,
  continueAsNew,
  defineSignal,
  defineUpdate,
  setHandler,
  upsertMemo,
  workflowInfo,
} from '@temporalio/workflow';
import { backOff } from '../common/backoff.js';
import type { Task } from '../jobs/activities.js';
import { type Claim, Day, DAY_MEMO, type DayInput, IS_SPENT } from '../jobs/day.js';
import { isReport } from '../jobs/protocol.js';
import { startHook } from './hook.js';
import { schedule, signal } from './schedule.js';

const MAX_EVENTS = 3000;
/** Temporal allows a workflow 2,000 signals on their way. */
const SIGNALS_AT_ONCE = 500;
const AUDIT_MS = { firstMs: 5000, maxMs: 120_000 };

/** Hosts the ledger of a daily budget. It ends with its day, and the next request opens it again. */
export async function hostDay(input: DayInput = {}): Promise<void> {
  const day = new Day(input);
  let hasNews = false;
  setHandler(defineSignal<[Claim]>('report'), (claim) => {
    if (isReport(claim) && claim.budget?.usd >= 0 && claim.sender) day.book(claim, Date.now());
    hasNews = true;
  });
  // Only a worker knows whether the limit has been raised since the last claim.
  setHandler(defineUpdate<boolean, [Task<'findDailyLimit'>]>(IS_SPENT), async (task) => {
    const limit = await schedule('findDailyLimit', task, 'Read the limit').catch(() => undefined);
    hasNews = true;
    return limit?.ledger === workflowInfo().workflowId && day.isSpent(limit, Date.now());
  });
  let published = JSON.stringify(input.memo);
  let audit = { count: 1, at: Date.now() + AUDIT_MS.firstMs };
  for (;;) {
    hasNews = false;
    const answers = day.decide(Date.now());
    if (JSON.stringify(day.memo) !== published) upsertMemo({ [DAY_MEMO]: day.memo });
    published = JSON.stringify(day.memo);
    while (answers.length > 0) {
      const sent = answers.splice(0, SIGNALS_AT_ONCE).map(async ({ claim, answer }) => {
        if (await signal(claim.sender.id, 'dayNotice', answer)) return;
        day.settle(claim.run, 0);
        hasNews = true;
      });
      await Promise.all(sent);
    }
    while (day.alerts.length > 0)
      await Promise.all(day.alerts.splice(0).map((task) => startHook(task, task.alert.runId)));
    // Whoever opens a ledger sends its first claim a moment later.
    const endsAt = day.memo.endsAt || workflowInfo().startTime.getTime() + AUDIT_MS.maxMs;
    const isOver = Date.now() >= endsAt;
    const isQuiet = !hasNews && allHandlersFinished();
    if (isOver && day.claims.size === 0 && isQuiet) return;
    if (workflowInfo().historyLength > MAX_EVENTS && allHandlersFinished()) {
      await continueAsNew<typeof hostDay>({ memo: day.memo, carried: day.carry() });
    }
    // A workflow that was terminated leaves its money held. That matters once somebody waits for it.
    const needsAudit = day.hasWaiting || isOver;
    if (!needsAudit) audit = { count: 1, at: Date.now() + AUDIT_MS.firstMs };
    if (Date.now() >= audit.at) {
      audit = { count: audit.count + 1, at: Date.now() + backOff(audit.count + 1, AUDIT_MS) };
      await settleLostClaims(day);
    } else if (!hasNews) {
      await condition(() => hasNews, Math.max(1, Math.ceil((needsAudit ? audit.at : endsAt) - Date.now())));
    }
  }
}

async function settleLostClaims(day: Day): Promise<void> {
  const claims = [...day.claims.values()].flatMap(({ run, sender }) => {
    const heldUsd = day.families.get(run)?.totals.held.usd;
    return heldUsd ? { run, sender, heldUsd } : [];
  });
  const costs = await schedule('priceLostClaims', { claims }, 'Check on the requests').catch(() => []);
  for (const { run, usd } of costs) day.settle(run, usd);
}
