/** What became of a request, read from the log. A page cannot tell that from the response to its own decision. */
import type { Client } from '@temporalio/client';
import { readInputSchema } from '../../client/deciding.js';
import { iso } from '../../common/text.js';
import { toEntries } from '../../history/lineage.js';
import { RunReader } from '../../history/reader.js';
import { pendingRequests } from '../../log/approvals.js';
import { type Decided, samePlace } from '../../log/entries.js';
import { apply } from '../../log/fold.js';
import type { Entry } from '../../log/log.js';
import { type Approval, type RunStatus, toApproval } from '../../log/report.js';
import type { JsonSchema } from '../../log/spec.js';
import { emptyState, type OpenRequest } from '../../log/state.js';

export interface Settled extends Pick<Decided, 'approved' | 'by' | 'input' | 'answer' | 'expired'> {
  type: 'settled';
  /** The tool has yet to take or refuse the edited `input`. */
  isUnchecked?: boolean;
  /** Why it has refused. */
  problem?: string;
}

export type Fate =
  | { type: 'open'; request: Approval; schema: JsonSchema }
  | Settled
  /** Nobody has decided, and nobody can now. `status` is the run's, if that has ended. */
  | { type: 'withdrawn'; status?: RunStatus };

/** Call ids repeat behind some gateways, so `since` tells two requests under one id apart. */
export async function readFate(temporal: Client, id: string, callId: string, since?: string): Promise<Fate> {
  const reader = new RunReader(temporal, id);
  const { current, ending } = await reader.snapshot();
  const state = emptyState();
  let request: OpenRequest | undefined;
  let outcome: Entry | undefined;
  for (const entry of toEntries(await reader.log(current))) {
    apply(state, entry);
    if (request?.decision && isOutcome(entry, request)) outcome ??= entry;
    if (request?.decision) continue;
    const isAsked = (each: OpenRequest) => each.callId === callId && (!since || iso(each.since ?? 0) === since);
    request = state.requests.find(isAsked) ?? request;
  }
  if (!request?.decision) {
    if (!request || ending || !pendingRequests(state).includes(request))
      return { type: 'withdrawn', status: ending?.status };
    return {
      type: 'open',
      request: toApproval(request, state),
      schema: await readInputSchema(temporal, state, request),
    };
  }
  const { approved, by, input, answer, expired } = request.decision;
  const settled = { type: 'settled', approved, by, input, answer, expired } as const;
  if (input === undefined) return settled;
  // A sub-agent's tool checks the edit, so only that run's log has the result.
  const below = request.via && (await readFate(temporal, request.via.id, request.via.callId));
  if (below) return below.type === 'settled' ? below : { ...settled, isUnchecked: true };
  return { ...settled, isUnchecked: !outcome, problem: outcome?.type === 'gated' ? outcome.problem : undefined };
}

const OUTCOMES: Entry['type'][] = ['result', 'gated', 'awaiting', 'sleep', 'delegated'];

const isOutcome = (entry: Entry, request: OpenRequest) =>
  OUTCOMES.includes(entry.type) && 'index' in entry && samePlace(entry, request);
