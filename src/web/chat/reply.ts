import type { Approval, AwaitedCall, RunEvent } from '../../client/index.js';
import { joinText } from '../../log/content.js';
import type { Rejection } from '../../log/entries.js';
import { MAX_CALLS_AT_ONCE } from '../../log/protocol.js';
import type { Decidable } from '../rights.js';
import { describeFailure, NOT_RUN, UNANSWERED, UNKNOWN } from './endings.js';
import { type Chunk, toMark } from './protocol.js';

/** Sets a sub-agent's call apart from one of its parent's that has the same id. */
export const SUBAGENT_SUFFIX = '~sub';

const APPROVED = 'Approved.';
const MOVED = { output: 'This call goes on in the next reply.', ...toMark('moved') };
const AT_WORK = { output: 'This call is at work.', ...toMark('running') };
const WAITING = toMark('waiting for somebody else');
const DISCARDED = { longhaul: { discarded: true } };

/** With `providerExecuted`, the page neither runs the call nor posts its output back. */
const onServer = (toolCallId: string) => ({ toolCallId, providerExecuted: true });

type Outcome = ({ output: unknown } | { errorText: string }) & { providerMetadata?: object };

interface Request {
  partId: string;
  /** The run's own call that it holds up. */
  callId?: string;
  toolName: string;
  input: unknown;
  /** The caller may decide it. */
  isOwn: boolean;
  ifStopped: Outcome;
}

/** Turns the events of one turn into the chunks of its reply. */
export class ReplyMaker {
  /** The requests that wait for a person, by their id. */
  readonly requests = new Map<string, Request>();
  readonly #openCalls = new Set<string>();
  readonly #unstarted: Extract<RunEvent, { type: 'call' }>[] = [];
  readonly #denied = new Set<string>();
  readonly #callsBySubagent = new Map<string, string>();
  /** The parts of sub-agents' calls that were approved, each with the call that started its sub-agent. */
  readonly #approvedBelow = new Map<string, string | undefined>();
  readonly #openTexts = new Map<'text' | 'reasoning', string>();
  #texts = 0;
  #step: number | undefined;
  #isInStep = false;

  constructor(
    private readonly canReset: boolean,
    private readonly mayDecide: (request: Decidable) => boolean,
  ) {}

  get waitsForOthers(): boolean {
    return [...this.requests.values()].some(({ isOwn }) => !isOwn);
  }

  /** Whether nothing more happens until a person acts. */
  get isWaiting(): boolean {
    const heldUp = [...this.requests.values()].map(({ callId }) => callId);
    return heldUp.length > 0 && [...this.#openCalls].every((callId) => heldUp.includes(callId));
  }

  *take(event: RunEvent): Generator<Chunk> {
    switch (event.type) {
      case 'text':
      case 'thinking':
        yield* this.#enter(event.step);
        return yield* this.#write(event.type === 'text' ? 'text' : 'reasoning', event.text);
      case 'verdict':
        return yield* event.accepted ? [] : this.#discard();
      case 'discard':
        return yield* this.#discard();
      case 'step':
        yield* this.#enter(event.step);
        yield* this.#endTexts();
        return yield* event.sources.map((source) => ({ type: 'source-url', sourceId: source.url, ...source }) as const);
      case 'call':
        yield* this.#enter(event.step);
        this.#unstarted.push(event);
        return yield* this.#startCalls();
      case 'subagent':
        return void this.#callsBySubagent.set(event.id, event.callId);
      case 'approval':
      case 'awaiting':
        yield* this.#enter(event.step);
        return yield* this.#ask(event);
      case 'decision':
        return yield* this.#settle(event.callId, event.approved && APPROVED, event.input);
      case 'answered':
        return yield* this.#settle(event.callId, event.expired ? 'No answer came in time.' : 'Answered.');
      case 'result':
        yield* this.#endCall(event.callId, toOutcome(event));
        return yield* this.#startCalls();
      case 'message':
        for (const callId of this.#openCalls) yield* this.#endCall(callId, event.queued && MOVED);
        return yield* this.close();
      default:
        return;
    }
  }

  /** Ends the reply for now. */
  *close(): Generator<Chunk> {
    yield* this.#endTexts();
    const requests = [...this.requests.values()];
    // The SDK posts the caller's decision only once every other call has an output.
    for (const { partId, isOwn } of requests.some((each) => each.isOwn) ? requests : []) {
      if (!isOwn) yield toChunk(partId, { output: 'This call waits for somebody else.', ...WAITING });
    }
    if (this.#isInStep) yield { type: 'finish-step' };
    this.#isInStep = false;
  }

  /** The run has ended, and with it any open call. The ending is a part too, so that a reload shows it. */
  *end({ status, error }: RunEvent & { type: 'end' }, rejection: Rejection | undefined): Generator<Chunk> {
    for (const callId of this.#openCalls) yield* this.#endCall(callId);
    yield* this.close();
    if (status === 'completed') return;
    const text = status === 'failed' ? describeFailure(error, rejection) : 'The reply was stopped.';
    yield { type: 'data-ending', data: { status, text } };
    yield status === 'failed' ? { type: 'error', errorText: text } : { type: 'abort' };
  }

  *#enter(step: number): Generator<Chunk> {
    if (step === this.#step) return;
    yield* this.close();
    this.#step = step;
    this.#isInStep = true;
    yield { type: 'start-step' };
  }

  *#write(kind: 'text' | 'reasoning', delta: string): Generator<Chunk> {
    const id = this.#openTexts.get(kind) ?? `${kind}-${++this.#texts}`;
    if (!this.#openTexts.has(kind)) yield { type: `${kind}-start`, id };
    this.#openTexts.set(kind, id);
    yield { type: `${kind}-delta`, id, delta };
  }

  *#endTexts(providerMetadata?: object): Generator<Chunk> {
    for (const [kind, id] of this.#openTexts) yield { type: `${kind}-end`, id, providerMetadata };
    this.#openTexts.clear();
  }

  /** Version 6 cannot take text back, so there it is marked for the page to hide. */
  *#discard(): Generator<Chunk> {
    if (this.#openTexts.size === 0) return;
    yield* this.#endTexts(DISCARDED);
    if (this.canReset) yield { type: 'reset-step' };
  }

  /** The SDK posts no decision while another call lacks its output, so a call shows only once it begins. */
  *#startCalls(): Generator<Chunk> {
    for (let call = this.#unstarted[0]; call; call = this.#unstarted[0]) {
      if (this.#openCalls.size >= (call.queued ? 1 : MAX_CALLS_AT_ONCE)) return;
      this.#unstarted.shift();
      this.#openCalls.add(call.callId);
      this.#denied.delete(call.callId);
      yield { type: 'tool-input-available', ...onServer(call.callId), toolName: call.name, input: call.input };
    }
  }

  *#ask(request: Approval | AwaitedCall): Generator<Chunk> {
    const { callId: id, tool: toolName, input, subagent } = request;
    const callId = subagent ? this.#callsBySubagent.get(subagent) : id.replace(/#\d+$/, '');
    const partId = subagent ? id + (this.#openCalls.has(id) ? SUBAGENT_SUFFIX : '') : (callId ?? id);
    const isShown = !subagent && this.#openCalls.has(partId);
    const isApproval = 'reason' in request;
    const isOwn = this.mayDecide(request);
    const ifStopped = !isApproval
      ? toolName === 'ask_user'
        ? UNANSWERED
        : UNKNOWN
      : request.reason === 'interrupted'
        ? UNKNOWN
        : NOT_RUN;
    this.requests.set(id, { partId, callId, toolName, input, isOwn, ifStopped });
    if (!subagent) this.#openCalls.add(partId);
    // Without an output for the call that started the sub-agent, the SDK would never post the decision.
    else if (callId) yield toChunk(callId, AT_WORK);
    const call = { type: 'tool-input-available', ...onServer(partId), toolName, input } as const;
    if (!isOwn) return yield { ...call, ...WAITING };
    if (!isApproval) return yield { ...call, providerExecuted: false };
    // After an edit that the tool refused, the request is for another input than the part shows.
    if (!isShown || request.problem) yield { ...call, ...toMark('running') };
    yield { type: 'tool-approval-request', toolCallId: partId, approvalId: id };
  }

  *#settle(id: string, output: string | false, edit?: unknown): Generator<Chunk> {
    const request = this.requests.get(id);
    if (!request) return;
    this.requests.delete(id);
    const { partId, callId, toolName, isOwn } = request;
    // The part no longer waits, and must show the input that was approved.
    if (!isOwn || edit !== undefined) {
      const input = edit ?? request.input;
      yield { type: 'tool-input-available', ...onServer(partId), toolName, input, ...toMark('running') };
    }
    if (!output) {
      this.#denied.add(partId);
      // To the SDK, a part that is denied has an approval.
      if (!isOwn) yield { type: 'tool-approval-request', toolCallId: partId, approvalId: id };
      yield { type: 'tool-output-denied', toolCallId: partId };
    } else if (partId !== callId) {
      // The result of a sub-agent's call never reaches its parent, so that part ends with the request.
      if (output === APPROVED) this.#approvedBelow.set(partId, callId);
      yield toChunk(partId, { output, ...(output === APPROVED && toMark('approved')) });
    }
  }

  /** Without an outcome, the run has stopped. */
  *#endCall(callId: string, outcome?: Outcome): Generator<Chunk> {
    for (const [id, request] of this.requests) {
      if (request.callId !== callId) continue;
      this.requests.delete(id);
      if (request.partId === callId) outcome ??= request.ifStopped;
      else yield toChunk(request.partId, outcome === MOVED ? MOVED : request.ifStopped);
    }
    for (const [partId, above] of this.#approvedBelow) {
      if (above !== callId) continue;
      this.#approvedBelow.delete(partId);
      if (!outcome) yield toChunk(partId, UNKNOWN);
    }
    if (this.#openCalls.delete(callId) && !this.#denied.has(callId)) yield toChunk(callId, outcome ?? UNKNOWN);
  }
}

function toOutcome({ result, isError, interrupted }: RunEvent & { type: 'result' }): Outcome {
  return isError ? { errorText: joinText(result), ...(interrupted && toMark('unknown')) } : { output: result };
}

const toChunk = (partId: string, outcome: Outcome): Chunk =>
  'errorText' in outcome
    ? { type: 'tool-output-error', ...onServer(partId), ...outcome }
    : { type: 'tool-output-available', ...onServer(partId), ...outcome };
