import { ownBudget, totalsOf } from '../log/budget.js';
import { listInterrupted } from '../log/calls.js';
import type { RunState } from '../log/state.js';
import type { Report, Ticket } from './protocol.js';

/** The part of a report that follows from the run's log. */
export function describeRun(run: string, state: RunState, hasEnded = false): Omit<Report, 'seq' | 'status'> {
  const subagents = listSubagents(state);
  return {
    run,
    spent: totalsOf(state),
    limit: ownBudget(state),
    ticket: toTicket(state),
    ...(listInterrupted(state, hasEnded) && { isInterrupted: true }),
    ...(subagents.length > 0 && { subagents }),
    ...(state.answer && { hasAnswered: true }),
  };
}

/** Even the end of a run lists these. The ledger could not tell otherwise what they have spent beyond its totals. */
function listSubagents({ calls }: RunState): NonNullable<Report['subagents']> {
  return calls.flatMap(({ subagent: run, spent }) =>
    run ? { run, usd: spent?.spend.usd ?? 0, steps: spent?.steps ?? 0, isAwaited: false } : [],
  );
}

function toTicket({ pooled, spec }: RunState): Ticket | undefined {
  if (!pooled?.quote || !spec) return undefined;
  const { id, until, bytes, isTrial } = pooled;
  const quote = pooled.isStale ? undefined : pooled.quote;
  const { name: agent, model, choice, prices, params } = spec;
  return {
    id,
    until,
    bytes,
    isTrial,
    quote,
    days: spec.days,
    kind: { agent, model, choice, prices, betas: params.betas as string[] | undefined },
  };
}
