/** Requests for approval. A decision answers one, so no two in a run may have the same id. */
import type { Asked, Decided } from './log.js';

export type Request = Asked & { decision?: Decided };

export interface Requests {
  /** Those that wait, and those whose decision has yet to be acted on. */
  requests: Request[];
  /** How often each call id was asked about. */
  askedIds: Record<string, number>;
}

const withoutSuffix = (callId: string) => callId.replace(/#\d+$/, '');

const timesAsked = ({ askedIds }: Requests, id: string) => (Object.hasOwn(askedIds, id) ? (askedIds[id] ?? 0) : 0);

/** The id for the next request about `callId`. It gets a suffix if an earlier request had it. */
export function nextRequestId(state: Requests, callId: string): string {
  const id = withoutSuffix(callId);
  const earlier = timesAsked(state, id);
  return earlier > 0 ? `${id}#${earlier + 1}` : id;
}

export function takeRequest(state: Requests, asked: Asked): void {
  const id = withoutSuffix(asked.callId);
  state.askedIds = { ...state.askedIds, [id]: timesAsked(state, id) + 1 };
  state.requests.push({ ...asked });
}

/** The first decision counts. */
export function takeDecision({ requests }: Requests, decision: Decided): void {
  const request = requests.find(({ callId }) => callId === decision.callId);
  if (request) request.decision ??= decision;
}
