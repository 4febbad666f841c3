/** Ends a run's requests: approves, rejects or answers. Like all steering, that needs no worker to be accepted. */
import { randomUUID } from 'node:crypto';
import { userInfo } from 'node:os';
import stringify from 'safe-stable-stringify';
import { readDirective } from '../agent/returns.js';
import { toJson } from '../common/as-json.js';
import { errorMessage, UsageError } from '../common/errors.js';
import { shellWord } from '../common/labels.js';
import { toEntries } from '../history/lineage.js';
import { describe } from '../history/live.js';
import { RunReader, type Snapshot } from '../history/reader.js';
import { findEarlyCall, findPendingRequest, findRelayed, isExternal, pendingRequests } from '../log/approvals.js';
import type { Asked, Decided } from '../log/entries.js';
import { fold } from '../log/fold.js';
import type { Entry } from '../log/log.js';
import type { Signals } from '../log/protocol.js';
import { type Approval, toApproval } from '../log/report.js';
import type { JsonSchema } from '../log/spec.js';
import type { OpenRequest, RunState } from '../log/state.js';
import { checkSize, type Link } from './link.js';
import { deliver } from './steering.js';

type Decision = Signals['decision'];

/** A request as the person who decides saw it. */
export type Shown = Partial<Pick<Approval, 'input' | 'problem' | 'messages'>>;

export interface DecideOptions {
  /** Goes on record. Default: the name of the operating system's user. */
  by?: string;
  /** The decision is refused, with the code `Changed`, if the request no longer reads like this. */
  shown?: Shown;
}

export async function decide(link: Link, reader: RunReader, decision: Decision, shown?: Shown): Promise<void> {
  const { reason } = decision;
  const snapshot = await reader.snapshot();
  if (snapshot.current.input.parent) {
    throw new UsageError(
      `${reader.id} is a sub-agent. Decide on its parent, which lists the request: longhaul approvals`,
    );
  }
  const state = await reader.state(snapshot);
  const request = findOpen(state, decision);
  if (!request) throw await explainMissing(reader, snapshot, decision);
  if (shown) checkUnchanged(shown, toApproval(request, state));
  if (reason) checkSize(link, 'reason', reason);
  const input = decision.input === undefined ? undefined : await checkEdit(link, state, request, decision.input);
  const approved = { ...request, runId: reader.id, input: input ?? request.input };
  const proof = decision.approved ? link.signApproval?.(approved) : undefined;
  await record(link, reader, snapshot, { ...decision, input, proof });
}

function checkUnchanged(shown: Shown, { callId, input, problem, messages = [] }: Approval): void {
  const differs = (a: unknown, b: unknown) => stringify(a) !== stringify(b);
  const change =
    (differs(shown.messages ?? [], messages) && 'a message has come') ||
    (differs(shown.input, input) && 'its input differs') ||
    (differs(shown.problem, problem) && 'its problem differs');
  if (!change) return;
  const message = `The request ${callId} has changed since it was shown: ${change}. Nothing was decided. Read it again.`;
  throw new UsageError(message, { code: 'Changed' });
}

/** The id may be that of the top run, or that of the sub-agent which a tool was given. */
export async function answer(
  link: Link,
  reader: RunReader,
  callId: string,
  given: unknown,
  options: AnswerOptions,
): Promise<void> {
  const directive = readDirective(given);
  const isBlocks = directive?.type === 'content' || undefined;
  const result: unknown = JSON.parse(toJson(directive?.type === 'content' ? directive.blocks : given));
  checkSize(link, 'answer', result);
  const decision = {
    callId,
    approved: true,
    by: options.by,
    answer: { result, isBlocks, isError: options.isError || undefined },
  };
  if (await answerBelow(link, reader, decision)) return;
  throw await explainMissing(reader, await reader.snapshot(), decision);
}

export interface AnswerOptions {
  /** The model is told that the call failed. */
  isError?: boolean;
  by?: string;
}

/** False if neither the run nor any of its sub-agents has such a call. */
async function answerBelow(link: Link, reader: RunReader, decision: Decision): Promise<boolean> {
  const snapshot = await reader.snapshot();
  const state = await reader.state(snapshot);
  const { parent } = snapshot.current.input;
  if (findOpen(state, decision) ?? findEarlyCall(state, decision.callId)) {
    // Once the parent has the request, answers go through it, so that only one of two can count.
    const above = parent && new RunReader(link.temporal, parent.id);
    const relayed =
      above && findRelayed(await above.state(await above.snapshot()), { id: reader.id, callId: decision.callId });
    if (above && relayed && isExternal(relayed))
      return !relayed.decision && answerBelow(link, above, { ...decision, callId: relayed.callId });
    await record(link, reader, snapshot, decision);
    return true;
  }
  for (const { phase } of state.calls) {
    if (phase?.type !== 'delegated' || !(await describe(link.temporal, phase.child))) continue;
    if (await answerBelow(link, new RunReader(link.temporal, phase.child), decision)) return true;
  }
  return false;
}

function findOpen(state: RunState, decision: Decision): OpenRequest | undefined {
  const request = findPendingRequest(state, decision);
  return request && pendingRequests(state).includes(request) ? request : undefined;
}

async function record(link: Link, reader: RunReader, snapshot: Snapshot, decision: Decision): Promise<void> {
  const { callId, answer, by = currentUser() } = decision;
  const { id } = reader;
  if (snapshot.ending) {
    const next = `Go on with it first: longhaul resume ${shellWord(id)}`;
    throw new UsageError(`The run ${id} is ${snapshot.ending.status}. ${next}`, { code: 'Ended' });
  }
  const { step } = await reader.state(snapshot);
  const before = await deliver(link, reader, step, 'decision', { ...decision, by, receipt: randomUUID() });
  if (!before) throw new UsageError(`The run ${id} ended before this reached it.`, { code: 'Ended' });
  const state = fold(before);
  if (findPendingRequest(state, decision) ?? (answer && findEarlyCall(state, callId))) return;
  const verdict = describeDecision(findDecision(before, decision));
  throw new UsageError(`${callId} ${verdict} a moment earlier. That decision stands.`, { code: 'AlreadyDecided' });
}

const findDecision = (entries: Entry[], { callId, answer }: Decision) =>
  entries
    .filter((entry) => entry.type === 'decided')
    .find((entry) => entry.callId === callId && (entry.expired ?? !entry.answer === !answer));

function describeDecision(decided: Decided | undefined): string {
  if (!decided || decided.expired) return decided ? 'expired' : 'ended';
  return `was ${decided.answer ? 'answered' : decided.approved ? 'approved' : 'rejected'} by ${decided.by ?? 'someone else'}`;
}

async function explainMissing(reader: RunReader, { current }: Snapshot, decision: Decision): Promise<UsageError> {
  const { callId, answer } = decision;
  const entries = toEntries(await reader.log(current));
  const [state, earlier] = [fold(entries), findDecision(entries, decision)];
  const isOtherKind = pendingRequests(state).some((request) => request.callId === callId);
  const unknown = isOtherKind ? `that call needs ${answer ? 'approve or reject' : 'answer'} instead` : 'it is unknown';
  const why = earlier ? `it is already decided: it ${describeDecision(earlier)}` : unknown;
  const open = pendingRequests(state).map(
    (request) => `${request.callId} (${isExternal(request) ? 'an answer' : 'approval'})`,
  );
  const waiting =
    open.length > 0 ? `It waits for: ${open.join(', ')}` : `It waits for no ${answer ? 'answer' : 'approval'}.`;
  const message = `The run ${current.id} has no open request ${callId} for ${answer ? 'an answer' : 'approval'}, because ${why}. ${waiting}`;
  return new UsageError(message, { code: earlier ? 'AlreadyDecided' : 'NotFound' });
}

/** Only the worker has the tool's own schema, and asks again if that refuses. Its JSON Schema catches most mistakes here. */
async function checkEdit(link: Link, state: RunState, request: OpenRequest, edit: unknown): Promise<unknown> {
  const input: unknown = JSON.parse(toJson(edit));
  checkSize(link, 'input', input);
  const { createParser } = await import('../agent/schema.js');
  const parse = createParser(closeSchema(await readInputSchema(link.temporal, state, request), request.input));
  return parse(input).catch((error: unknown) => {
    throw new UsageError(`That input does not fit ${request.tool}, so nothing was approved:\n${errorMessage(error)}`);
  });
}

/** Of the tool that the request is about, which may be a sub-agent's. */
export async function readInputSchema(
  temporal: Link['temporal'],
  state: RunState,
  request: Asked,
): Promise<JsonSchema> {
  const { via, tool } = request;
  if (via) {
    const below = new RunReader(temporal, via.id);
    const child = await below.state(await below.snapshot());
    return readInputSchema(temporal, child, findPendingRequest(child, via) ?? { ...request, via: undefined });
  }
  const definition = state.spec?.tools.find((each) => 'name' in each && each.name === tool);
  return definition && 'input_schema' in definition ? definition.input_schema : { type: 'object' };
}

/** A misspelt field would be dropped, and the call would run with a default that nobody approved. */
function closeSchema(schema: JsonSchema, original: unknown): JsonSchema {
  if (!schema.properties || schema.patternProperties || schema.additionalProperties !== undefined) return schema;
  const given = Object.fromEntries(Object.keys(original ?? {}).map((name) => [name, true]));
  return { ...schema, properties: { ...given, ...schema.properties }, additionalProperties: false };
}

function currentUser(): string | undefined {
  try {
    return userInfo().username;
  } catch {
    // A container's user may have no name.
    return undefined;
  }
}
