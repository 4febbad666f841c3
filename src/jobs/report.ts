import { ownBudget, totalsOf } from '../log/budget.js';
import { listInterrupted } from '../log/calls.js';
import type { RunState } from '../log/state.js';
import type { Report, Ticket } from './protocol.js';

/** The part of a report that follows from the run's log. */
export function describeRun(run: string, state: RunState, hasEnded = false): Omit<Report, 'seq' | 'status'> {
  return {
    run,
    spent: totalsOf(state),
    limit: ownBudget(state),
    ticket: toTicket(state),
    ...(listInterrupted(state, hasEnded) && { isInterrupted: true }),
    ...(state.answer && { hasAnswered: true }),
  };
}

function toTicket({ pooled, spec }: RunState): Ticket | undefined {
  if (!pooled?.quote || !spec) return undefined;
  const { id, until, bytes, isTrial } = pooled;
  const quote = pooled.isStale ? undefined : pooled.quote;
  const { name: agent, model, prices, params } = spec;
  return {
    id,
    until,
    bytes,
    isTrial,
    quote,
    kind: { agent, model, prices, betas: params.betas as string[] | undefined },
  };
}
