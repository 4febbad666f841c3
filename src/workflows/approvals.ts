/** Requests to the outside: for an approval, or for an external call's answer. */
import { callLabel, shellWord, verbatim } from '../common/labels.js';
import { findOwnRequest, findRelayed, isExternal, nextRequestId, pendingRequests } from '../log/approvals.js';
import { type Asked, type Decided, toPlace, type Withdrawn } from '../log/entries.js';
import { callAt, getSpec, inputOf, type OpenCall, type OpenRequest } from '../log/state.js';
import type { Run } from './run.js';
import { record, signal } from './schedule.js';
import { wait } from './wait.js';

export const STOP_MESSAGE =
  'The user has sent new instructions to the agent that gave you this task. Make no more calls, and answer now with what you have done so far.';

/** The request about this call. It is made now, unless an earlier execution made it. */
export function openRequest(run: Run, call: OpenCall, cause: Pick<Asked, 'reason' | 'why' | 'problem'>): OpenRequest {
  const { id: callId, name: tool } = call;
  return (
    findOwnRequest(run.state, call) ?? ask(run, { ...toPlace(call), callId, tool, input: inputOf(call), ...cause })
  );
}

/** A sub-agent's request is decided on its parent, so that a person deals with one run. */
export function relayRequest(run: Run, asked: Asked): void {
  const via = asked?.via;
  if (!via || !callAt(run.state, asked)) return;
  const request = findRelayed(run.state, via) ?? ask(run, asked);
  awaitDecision(run, request)
    .then(() => relayDecision(via, request))
    .catch(() => 'the run was cancelled');
}

/** Like any message before a refusal, this one holds back the later calls. The user's own words are for the top agent. */
async function relayDecision(
  { id, callId }: Withdrawn['via'],
  { decision, changedCourse }: OpenRequest,
): Promise<void> {
  if (!decision) return;
  if (changedCourse) await signal(id, 'message', { text: STOP_MESSAGE, id: `stop ${callId}` });
  await signal(id, 'decision', { ...decision, callId });
}

function ask(run: Run, question: Omit<Asked, 'type'>): OpenRequest {
  const { traits, approvalTimeoutMs, context, name } = getSpec(run.state);
  const externalTimeoutMs = question.via ? undefined : traits[question.tool]?.external?.timeoutMs;
  const until = Math.min(
    Date.now() + ((isExternal(question) ? externalTimeoutMs : approvalTimeoutMs) ?? Infinity),
    question.until ?? Infinity,
  );
  const callId = nextRequestId(run.state, question);
  const asked: Asked = { ...question, type: 'asked', callId, since: Date.now(), ...(until < Infinity && { until }) };
  if (run.state.program) asked.program ??= run.state.program.code;
  run.append(asked);
  // The activity's input is the record of the request. Its hook may fail without holding the request up.
  const agent = run.input.parent ? undefined : name;
  record(
    'requestApproval',
    { asked, agent, context },
    labelRequest(asked, isExternal(asked) ? 'asks for an answer' : 'asks a person'),
  );
  return run.state.requests.at(-1) as OpenRequest;
}

/** Waits until the request has its decision. It has none if the run fails meanwhile. */
export function awaitDecision(run: Run, request: OpenRequest): Promise<void> {
  if (request.decision) return Promise.resolve();
  const { id, input, state } = run;
  const { callId, until } = request;
  const { agent, context } = request.via ?? { agent: state.agent, context: getSpec(state).context };
  const via = { id, callId, agent, context };
  return wait(run, {
    ...describeWait(run, request),
    // A failing run still waits for its sub-agents, so their requests stay open.
    isOver: () =>
      !!request.decision ||
      (run.failing && !request.via) ||
      !state.requests.includes(request) ||
      (!request.via && !!callAt(state, request)?.answer),
    // Decisions reach the top run first, so only that can tell whether one came in time.
    timer: until && !input.parent ? { until, onTime: async () => expire(run, request) } : undefined,
    outside: { relay: input.parent && { ...request, ...toPlace(input.parent), via } },
  });
}

function expire(run: Run, request: OpenRequest): void {
  const decided: Decided = { type: 'decided', callId: request.callId, approved: false, expired: true };
  run.append(decided);
  record('expireRequest', { decided }, labelRequest(request, 'has waited too long'));
}

function describeWait({ id, state }: Run, request: Asked): { label: string; details: string } {
  const command = (verb: string, ids: string[]) =>
    verbatim(`longhaul ${verb} ${[id, ...ids].map(shellWord).join(' ')}`, 300);
  if (isExternal(request)) {
    const details = `Waiting for an answer: ${command('answer', [request.callId, 'TEXT'])}`;
    return { label: labelRequest(request, 'waits for an answer'), details };
  }
  const ids = pendingRequests(state).flatMap((other) => (isExternal(other) ? [] : other.callId));
  return {
    label: labelRequest(request, 'waits for approval'),
    details: `Waiting for approval: ${command('approve', ids)}`,
  };
}

const labelRequest = ({ step, tool }: Asked, what: string) => callLabel({ step, name: tool }, what);
