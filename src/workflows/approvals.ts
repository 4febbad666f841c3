import { callLabel, shellWord, verbatim } from '../common/labels.js';
import { findOwnRequest, nextRequestId, pendingRequests } from '../log/approvals.js';
import { type Asked, type GateReason, toPlace } from '../log/entries.js';
import { callAt, type OpenCall, type OpenRequest } from '../log/state.js';
import { Run } from './run.js';
import { schedule, signal } from './schedule.js';
import { wait } from './wait.js';

/** The request for this call's approval. It is made now, unless an earlier execution made it. */
export function requestApproval(run: Run, call: OpenCall, reason: GateReason): OpenRequest {
  const question = { ...toPlace(call), callId: call.id, tool: call.name, input: call.input, reason };
  return findOwnRequest(run.state, call) ?? ask(run, question);
}

/** A sub-agent's request is decided on its parent, so that a person deals with one run. */
export function relayRequest(run: Run, asked: Asked): void {
  const via = asked?.via;
  if (!via || !callAt(run.state, asked)) return;
  const earlier = run.state.requests.find((other) => other.via?.id === via.id && other.via.callId === via.callId);
  const request = earlier ?? ask(run, asked);
  awaitDecision(run, request)
    .then(() => request.decision && signal(via.id, 'decision', { ...request.decision, callId: via.callId }))
    .catch(() => 'the run was cancelled');
}

function ask(run: Run, question: Omit<Asked, 'type'>): OpenRequest {
  const asked: Asked = { ...question, type: 'asked', callId: nextRequestId(run.state, question.callId) };
  run.append(asked);
  // The activity's input is the record of the request. Its `onApproval` hook may fail without holding the request up.
  const agent = run.input.parent ? undefined : run.state.agent;
  const label = callLabel({ step: asked.step, name: asked.tool }, 'asks a person');
  schedule('requestApproval', { asked, agent }, label, { cancellationType: 'ABANDON' }).catch(
    () => 'shown in red in the UI',
  );
  return run.state.requests.at(-1) as OpenRequest;
}

/** Waits until the request has its decision. It has none if the run fails meanwhile. */
export function awaitDecision(run: Run, request: OpenRequest): Promise<void> {
  if (request.decision) return Promise.resolve();
  const { id, input, state } = run;
  const words = [id, ...pendingRequests(state).map(({ callId }) => callId)].map(shellWord);
  const via = { id, callId: request.callId, agent: request.via?.agent ?? state.agent };
  return wait(run, {
    label: callLabel({ step: request.step, name: request.tool }, 'waits for approval'),
    details: `Waiting for approval: ${verbatim(`longhaul approve ${words.join(' ')}`, 300)}`,
    // A failing run still waits for its sub-agents, so their requests stay open.
    isOver: () => !!request.decision || (run.failing && !request.via) || !state.requests.includes(request),
    request: input.parent && { ...request, ...toPlace(input.parent), via },
  });
}
