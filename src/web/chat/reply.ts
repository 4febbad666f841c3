import type { Approval, AwaitedCall, RunEvent } from '../../client/index.js';
import { joinText } from '../../log/content.js';
import { MAX_CALLS_AT_ONCE } from '../../log/protocol.js';
import type { Chunk } from './protocol.js';

/** Sets a sub-agent's call apart from one of its parent's that has the same id. */
export const SUBAGENT_SUFFIX = '~sub';

const STOPPED = { errorText: 'The reply stopped before this call ended.' };
const DISCARDED = { longhaul: { discarded: true } };

/** With `providerExecuted`, the page neither runs the call nor posts its output back. */
const onServer = (toolCallId: string) => ({ toolCallId, providerExecuted: true });

/** Turns the events of one turn into the chunks of its reply. */
export class ReplyMaker {
  /** The requests that wait for a person, by their id. `callId` is the run's own call that each holds up. */
  readonly requests = new Map<string, { partId: string; callId?: string; toolName: string }>();
  readonly #openCalls = new Set<string>();
  readonly #unstarted: Extract<RunEvent, { type: 'call' }>[] = [];
  readonly #denied = new Set<string>();
  readonly #callsBySubagent = new Map<string, string>();
  readonly #openTexts = new Map<'text' | 'reasoning', string>();
  #texts = 0;
  #step: number | undefined;

  constructor(private readonly canReset: boolean) {}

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
        this.#unstarted.push(event);
        return yield* this.#startCalls();
      case 'subagent':
        return void this.#callsBySubagent.set(event.id, event.callId);
      case 'approval':
      case 'awaiting':
        yield* this.#enter(event.step);
        return yield* this.#ask(event);
      case 'decision':
        yield* this.#edit(event.callId, event.input);
        return yield* this.#settle(event.callId, event.approved && 'Approved.');
      case 'answered':
        return yield* this.#settle(event.callId, event.expired ? 'No answer came in time.' : 'Answered.');
      case 'result':
        yield* this.#endCall(event.callId, event.isError ? { errorText: joinText(event.result) } : event);
        return yield* this.#startCalls();
      default:
        return;
    }
  }

  /** Ends the reply for now. If the run has stopped, its open calls end too. */
  *close({ isStopped = false } = {}): Generator<Chunk> {
    yield* this.#endTexts();
    for (const callId of isStopped ? this.#openCalls : []) yield* this.#endCall(callId, STOPPED);
    if (this.#step !== undefined) yield { type: 'finish-step' };
  }

  *#enter(step: number): Generator<Chunk> {
    if (step === this.#step) return;
    yield* this.close();
    this.#step = step;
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
    this.requests.set(id, { partId, callId, toolName });
    if (!subagent) this.#openCalls.add(partId);
    // Without an output for the call that started the sub-agent, the SDK would never post the decision.
    else if (callId) yield { type: 'tool-output-available', ...onServer(callId), output: 'The sub-agent is at work.' };
    if (!isShown || !isApproval) {
      yield { type: 'tool-input-available', toolCallId: partId, providerExecuted: isApproval, toolName, input };
    }
    if (isApproval) yield { type: 'tool-approval-request', toolCallId: partId, approvalId: id };
  }

  /** A page that shows a call's input must show the one that was approved. */
  *#edit(id: string, input: unknown): Generator<Chunk> {
    const request = this.requests.get(id);
    if (!request || input === undefined) return;
    yield { type: 'tool-input-available', ...onServer(request.partId), toolName: request.toolName, input };
  }

  /** The result of a sub-agent's call never reaches its parent, so that part ends with the request. */
  *#settle(id: string, output: string | false): Generator<Chunk> {
    const { partId, callId } = this.requests.get(id) ?? {};
    this.requests.delete(id);
    if (!partId) return;
    if (!output) {
      this.#denied.add(partId);
      yield { type: 'tool-output-denied', toolCallId: partId };
    } else if (partId !== callId) yield { type: 'tool-output-available', ...onServer(partId), output };
  }

  *#endCall(callId: string, outcome: { result: unknown } | { errorText: string }): Generator<Chunk> {
    for (const [id, request] of this.requests) {
      if (request.callId !== callId) continue;
      this.requests.delete(id);
      if (request.partId !== callId) yield { type: 'tool-output-error', ...onServer(request.partId), ...STOPPED };
    }
    if (!this.#openCalls.delete(callId) || this.#denied.has(callId)) return;
    yield 'errorText' in outcome
      ? { type: 'tool-output-error', ...onServer(callId), errorText: outcome.errorText }
      : { type: 'tool-output-available', ...onServer(callId), output: outcome.result };
  }
}
