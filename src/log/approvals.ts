/** Requests for an approval or for an external call's answer. A decision names one by its id. */
import { type Asked, type CallPlace, type Decided, samePlace, type Withdrawn } from './entries.js';
import { callAt, mayHaveRun, type OpenCall, type OpenRequest, type RunState, turnIsOver } from './state.js';

export const pendingRequests = (state: RunState): OpenRequest[] =>
  state.requests.filter((request) => !request.decision && !callAt(state, request)?.withheld);

export const needsPerson = (state: RunState): boolean =>
  pendingRequests(state).length > 0 || (state.chat && turnIsOver(state));

export const isExternal = ({ reason }: Pick<Asked, 'reason'>): boolean => reason === 'external';

type Verdict = Pick<Decided, 'callId' | 'answer' | 'expired'>;

/**
 * The request that this decision would end. Only the first decision counts, so a later one finds none. An answer is
 * never an approval, nor the other way round.
 */
export const findPendingRequest = (state: RunState, { callId, answer, expired }: Verdict): OpenRequest | undefined =>
  state.requests.find(
    (request) => request.callId === callId && !request.decision && (expired ?? isExternal(request) === !!answer),
  );

/** An external call whose body has begun can take its answer before it waits for it. */
export const findEarlyCall = (state: RunState, callId: string): OpenCall | undefined =>
  state.calls.find(
    (call) =>
      call.id === callId &&
      !call.answer &&
      state.spec?.traits[call.name]?.external &&
      (mayHaveRun(call) ||
        call.phase?.type === 'postponed' ||
        (call.phase?.type === 'awaiting' && !findOwnRequest(state, call))),
  );

/** The request about this call itself, as opposed to those that its sub-agent passes on. */
export const findOwnRequest = (state: RunState, place: CallPlace): OpenRequest | undefined =>
  state.requests.find((request) => !request.via && samePlace(request, place));

const withoutSuffix = (callId: string) => callId.replace(/#\d+$/, '');

const timesAsked = ({ askedIds }: RunState, id: string) => (Object.hasOwn(askedIds, id) ? (askedIds[id] ?? 0) : 0);

/**
 * The id for the next request about `callId`. An approval's gets a suffix if any earlier request had it. An answer
 * comes under the id that the tool was given, so that gets one only while another call waits under it.
 */
export function nextRequestId(state: RunState, asked: Pick<Asked, 'callId' | 'reason' | 'via'>): string {
  const id = withoutSuffix(asked.callId);
  const numbered = (earlier: number) => (earlier > 0 ? `${id}#${earlier + 1}` : id);
  if (!isExternal(asked)) return numbered(timesAsked(state, id));
  const ownCalls = asked.via ? state.calls.filter(({ name }) => state.spec?.traits[name]?.external) : [];
  const taken = new Set([...pendingRequests(state).map(({ callId }) => callId), ...ownCalls.map((call) => call.id)]);
  let earlier = 0;
  while (taken.has(numbered(earlier))) earlier++;
  return numbered(earlier);
}

export function addRequest(state: RunState, asked: Asked): void {
  const id = withoutSuffix(asked.callId);
  if (!isExternal(asked)) state.askedIds = { ...state.askedIds, [id]: timesAsked(state, id) + 1 };
  state.requests.push({ ...asked });
}

/** Who writes and then refuses has changed course, so the calls behind this one wait for the model to read that. */
function changesCourse({ inbox, format }: RunState, { expired, approved, answer }: Decided): boolean {
  return !expired && (!approved || !!answer?.isError) && inbox.length > 0 && format > 1;
}

export function addDecision(state: RunState, decision: Decided): void {
  const request = findPendingRequest(state, decision);
  if (request) request.decision = decision;
  if (request && changesCourse(state, decision)) {
    request.changedCourse = true;
    for (const call of state.calls) if (!call.phase) call.withheld = true;
  }
  if (!decision.answer || request?.via) return;
  const call = request ? callAt(state, request) : findEarlyCall(state, decision.callId);
  if (call) call.answer = decision.answer;
}

export const findRelayed = (state: RunState, { id, callId }: Withdrawn['via']): OpenRequest | undefined =>
  state.requests.find(({ via }) => via?.id === id && via.callId === callId);

export function withdrawRequest(state: RunState, { via }: Withdrawn): void {
  const request = findRelayed(state, via);
  state.requests = state.requests.filter((other) => other !== request);
}
