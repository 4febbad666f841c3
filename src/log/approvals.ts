/** Requests for approval. A decision answers one by its id, so no two in a run may have the same id. */
import { type Asked, type CallPlace, type Decided, samePlace } from './entries.js';
import { callAt, type OpenRequest, type RunState, turnIsOver } from './state.js';

export const pendingRequests = (state: RunState): OpenRequest[] =>
  state.requests.filter((request) => !request.decision && !callAt(state, request)?.withheld);

export const needsPerson = (state: RunState): boolean =>
  pendingRequests(state).length > 0 || (state.chat && turnIsOver(state));

/** The request that a decision with this id would answer. Only the first decision counts, so a later one finds none. */
export const findPendingRequest = (state: RunState, callId: string): OpenRequest | undefined =>
  state.requests.find((request) => request.callId === callId && !request.decision);

/** The request about this call itself, as opposed to those that its sub-agent passes on. */
export const findOwnRequest = (state: RunState, place: CallPlace): OpenRequest | undefined =>
  state.requests.find((request) => !request.via && samePlace(request, place));

const withoutSuffix = (callId: string) => callId.replace(/#\d+$/, '');

const timesAsked = ({ askedIds }: RunState, id: string) => (Object.hasOwn(askedIds, id) ? (askedIds[id] ?? 0) : 0);

/** The id for the next request about `callId`. It gets a suffix if an earlier request had it. */
export function nextRequestId(state: RunState, callId: string): string {
  const id = withoutSuffix(callId);
  const earlier = timesAsked(state, id);
  return earlier > 0 ? `${id}#${earlier + 1}` : id;
}

export function addRequest(state: RunState, asked: Asked): void {
  const id = withoutSuffix(asked.callId);
  state.askedIds = { ...state.askedIds, [id]: timesAsked(state, id) + 1 };
  state.requests.push({ ...asked });
}

export function addDecision(state: RunState, decision: Decided): void {
  const request = findPendingRequest(state, decision.callId);
  if (request) request.decision = decision;
}
