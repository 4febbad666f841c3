import { condition, setCurrentDetails } from '@temporalio/workflow';
import { waitAside } from '../batch/lender.js';
import { callLabel, shellWord, verbatim } from '../common/labels.js';
import { nextRequestId, pendingRequests } from '../log/approvals.js';
import { type Asked, type Decided, type GateReason, samePlace, toPlace } from '../log/entries.js';
import { callAt, type OpenCall, type OpenRequest } from '../log/state.js';
import type { Run } from './run.js';
import { schedule } from './schedule.js';
import { publish, signal, tellParent } from './status.js';
import { isFormat2 } from './upgrade.js';

/** Waits for a person's decision on this call. There is none if the run fails meanwhile. */
export function decisionOn(run: Run, call: OpenCall, reason: GateReason): Promise<Decided | undefined> {
  const earlier = run.state.requests.find((request) => !request.via && samePlace(request, call));
  const asked = { ...toPlace(call), callId: call.id, tool: call.name, input: call.input, reason };
  return awaitDecision(run, earlier ?? ask(run, asked));
}

/** A sub-agent's request is decided on its parent, so that a person deals with one run. */
export function relayRequest(run: Run, asked: Asked): void {
  const via = asked?.via;
  if (!via || !callAt(run.state, asked)) return;
  const earlier = run.state.requests.find((other) => other.via?.id === via.id && other.via.callId === via.callId);
  awaitDecision(run, earlier ?? ask(run, asked))
    .then((decision) => decision && signal(via.id, 'decision', { ...decision, callId: via.callId }))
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

async function awaitDecision(run: Run, request: OpenRequest): Promise<Decided | undefined> {
  if (request.decision) return request.decision;
  const { parent } = run.input;
  const ids = pendingRequests(run.state).map(({ callId }) => callId);
  setCurrentDetails(
    `Waiting for approval: ${verbatim(`longhaul approve ${[run.id, ...ids].map(shellWord).join(' ')}`, 300)}`,
  );
  publish(run);
  await tellParent(run);
  if (parent) {
    await signal(parent.id, 'approvalNeeded', {
      ...request,
      ...toPlace(parent),
      via: { id: run.id, callId: request.callId, agent: request.via?.agent ?? run.state.agent },
    });
  }
  // A failing run still waits for its sub-agents, so their requests stay open.
  const isOver = () => !!request.decision || (run.failing && !request.via) || !run.state.requests.includes(request);
  // The timer is there for the Temporal UI, which shows it as a bar that is still open.
  const summary = callLabel({ step: request.step, name: request.tool }, 'waits for approval');
  if (isFormat2()) condition(isOver, '100 years', { summary }).catch(() => 'the run was cancelled');
  await waitAside(run, isOver);
  publish(run);
  return request.decision;
}
