import type { RunError } from '../common/errors.js';
import { iso } from '../common/text.js';
import { findPendingRequest, isExternal } from '../log/approvals.js';
import type { Tail } from '../log/attempt.js';
import { joinText, promptToText, type ResultContent, toolUses } from '../log/content.js';
import type { Reply } from '../log/entries.js';
import { apply } from '../log/fold.js';
import type { Ending, Entry } from '../log/log.js';
import { describeSwitch } from '../log/models.js';
import { describeOnlyLive } from '../log/pooled.js';
import { type Approval, type AwaitedCall, toApproval, toAwaited, toUsage, type Usage } from '../log/report.js';
import { describeSetAside } from '../log/set-aside.js';
import { callAt, emptyState, hasMessage, turnIsOver } from '../log/state.js';
import { citedSources, type Source } from '../log/steps.js';
import { findWarning } from '../log/stuck.js';
import type { PendingActivity } from './pending.js';

type EventBody =
  /** A new piece of the step's text, or of its summarised thinking. */
  | { type: 'text' | 'thinking'; text: string }
  /** The text and thinking given so far for this step are void: the reply is being written again. */
  | { type: 'discard' }
  | { type: 'retry'; callId?: string; attempt?: number; reason: string; at?: string }
  /** The step's text goes to the agent's `verify`, which then accepts or refuses it. */
  | { type: 'verifying' }
  | { type: 'verdict'; accepted: boolean; reason?: string }
  /** The reply is kept. After `verifying`, this waits for the verdict. `usage` is the run's total. */
  | {
      type: 'step';
      isAnswer: boolean;
      usage: Usage;
      sources: Source[];
      /** How many messages came too late for this reply. */
      unheard?: number;
    }
  /**
   * A `queued` call, and so all after it, begins only once the calls before it have ended. Here and in a result,
   * `programCallId` names the call whose program has made this one.
   */
  | { type: 'call'; callId: string; name: string; input: unknown; queued?: true; programCallId?: string }
  | { type: 'progress'; callId: string; text: string }
  | {
      type: 'result';
      callId: string;
      name: string;
      result: ResultContent;
      isError: boolean;
      interrupted: boolean;
      held?: true;
      replayed?: true;
      reused?: true;
      programCallId?: string;
    }
  | ({ type: 'approval' } & Approval)
  | { type: 'decision'; callId: string; approved: boolean; by?: string; expired?: true; input?: unknown }
  /** An external call waits for its answer, and then has it or waits no longer. */
  | ({ type: 'awaiting' } & AwaitedCall)
  | { type: 'answered'; callId: string; by?: string; expired?: true }
  | { type: 'batched'; until: string }
  | { type: 'sleep'; callId: string; until: string }
  | { type: 'subagent'; callId: string; id: string; isProgram?: true }
  /** A message is `queued` if it came while the run was open. */
  | { type: 'message'; text: string; id?: string; queued?: true }
  | { type: 'notice'; text: string }
  /** A chat waits for its next message. */
  | { type: 'waiting' }
  /** The UI's Reset took the run back. The events from `step` on come again. */
  | { type: 'rewind' }
  | { type: 'end'; status: Ending['status']; error?: RunError; usage: Usage };

export type RunEvent = EventBody & { step: number };

const KINDS = ['thinking', 'text'] as const;

const toMessage = (prompt: ResultContent, id: string | undefined) =>
  ({ type: 'message', text: promptToText(prompt), ...(id !== undefined && { id }) }) as const;

/** Turns entries and heartbeats into events, so that each piece of text comes once. */
export class EventMaker {
  readonly state = emptyState();
  /** The latest heartbeat's text began past what has been shown. */
  hasGap = false;
  #shown = { sample: '', text: '', thinking: '' };
  /** The latest retry and progress that were sent for each activity. */
  #sent = new Map<string, string>();
  /** The reply whose `step` event has yet to come. */
  #reply: Reply | undefined;

  *fromEntry(entry: Entry): Generator<RunEvent> {
    const bodies = [...this.#before(entry)];
    const step = 'step' in entry ? entry.step : this.state.step + (entry.type === 'decided' ? 0 : 1);
    const known = describeOnlyLive(this.state.seen);
    apply(this.state, entry);
    const notices = describeOnlyLive(this.state.seen).filter((text) => !known.includes(text));
    bodies.push(...notices.map((text) => ({ type: 'notice', text }) as const));
    const warning = entry.type === 'result' && findWarning(this.state);
    if (warning) bodies.push({ type: 'notice', text: `The model is told: ${warning}` });
    if (entry.type === 'reply' && this.state.unverified) bodies.push({ type: 'verifying' });
    // A message can take the place of a verdict, and belongs to the next step.
    if (entry.type === 'begun') yield* this.#endStep();
    for (const body of bodies) yield { ...body, step };
    if (entry.type === 'reply') this.#reply = entry;
    yield* this.#endStep();
  }

  *#endStep(): Generator<RunEvent> {
    const reply = this.#reply;
    if (!reply || this.state.unverified) return;
    this.#reply = undefined;
    for (const body of this.#afterReply(reply)) yield { ...body, step: reply.step };
  }

  *#before(entry: Entry): Generator<EventBody> {
    const call = 'index' in entry ? callAt(this.state, entry) : undefined;
    const callId = call?.id ?? '';
    switch (entry.type) {
      case 'begun':
        if (entry.input.prompt) yield toMessage(entry.input.prompt, entry.input.messageId);
        return yield* this.#discard();
      case 'opened':
        return yield* (entry.notices ?? []).map((text) => ({ type: 'notice', text }) as const);
      case 'message':
        if (!hasMessage(this.state, entry.id)) yield { ...toMessage(entry.text, entry.id), queued: true };
        return;
      case 'reply':
        return yield* this.#unshownText(entry);
      case 'discarded':
      case 'overflow':
        yield* this.#discard();
        if (entry.type === 'overflow' || !entry.final) yield { type: 'retry', reason: entry.error.message };
        return;
      case 'wasted': {
        if (entry.text) return yield* this.#stoppedText(entry.text);
        yield* this.#discard();
        if (entry.reset) return;
        const { reason = entry.reason ?? 'The request was cut off.', failures, retryAt } = entry.outage ?? {};
        return yield { type: 'retry', reason, ...(retryAt && failures && { attempt: failures + 1, at: iso(retryAt) }) };
      }
      case 'postponed': {
        const { reason, tries, until } = entry;
        if (reason) yield { type: 'retry', callId, attempt: tries.started + 1, reason, at: iso(until) };
        return;
      }
      case 'verdict':
        return yield { type: 'verdict', accepted: !entry.refusal, ...(entry.refusal && { reason: entry.refusal }) };
      case 'queued':
        return yield { type: 'batched', until: iso(entry.until) };
      case 'switched':
        yield* this.#discard();
        return yield { type: 'notice', text: describeSwitch(entry) };
      case 'summary':
        return yield { type: 'notice', text: 'The context was replaced by a summary.' };
      case 'setAside':
        yield* this.#discard();
        return yield { type: 'notice', text: describeSetAside(entry) };
      case 'retired':
        return yield { type: 'notice', text: `Going on without a block that the API refused: ${entry.reason}` };
      case 'result': {
        const { content: result, isError = false, interrupted = false, held, replayed, reused } = entry;
        const notRun = { ...(held && { held }), ...(replayed && { replayed }), ...(reused && { reused }) };
        return yield { type: 'result', callId, name: call?.name ?? '', result, isError, interrupted, ...notRun };
      }
      case 'asked':
        if (isExternal(entry)) return yield { type: 'awaiting', ...toAwaited(entry) };
        return yield { type: 'approval', ...toApproval(entry, this.state) };
      case 'decided': {
        const request = findPendingRequest(this.state, entry);
        const { callId, approved, by, expired, input } = entry;
        if (request)
          yield isExternal(request)
            ? { type: 'answered', callId, by, expired }
            : { type: 'decision', callId, approved, by, expired, input };
        return;
      }
      case 'sleep':
        return yield { type: 'sleep', callId, until: iso(entry.until) };
      case 'delegated': {
        const isProgram = this.state.spec?.traits[call?.name ?? '']?.runsProgram;
        return yield { type: 'subagent', callId, id: entry.child, ...(isProgram && { isProgram }) };
      }
      default:
        return;
    }
  }

  /** What the heartbeats had not yet shown of a reply. */
  *#unshownText({ content }: Reply): Generator<EventBody> {
    const thinking = content.map((block) => (block.type === 'thinking' ? block.thinking : '')).join('');
    const whole = { thinking, text: joinText(content) };
    if (KINDS.some((kind) => !whole[kind].startsWith(this.#shown[kind]))) yield* this.#discard();
    for (const kind of KINDS) yield* this.#advance(kind, { from: 0, text: whole[kind] });
    this.#shown = { sample: '', text: '', thinking: '' };
  }

  /** The text of a cancelled reply stands until the run goes on. */
  *#stoppedText(text: string): Generator<EventBody> {
    if (!text.startsWith(this.#shown.text)) yield* this.#discard();
    yield* this.#advance('text', { from: 0, text });
  }

  *#afterReply(reply: Reply): Generator<EventBody> {
    yield {
      type: 'step',
      isAnswer: this.state.stop === 'answer',
      usage: toUsage(this.state),
      sources: citedSources(reply),
      ...(this.state.inbox.length > 0 && { unheard: this.state.inbox.length }),
    };
    const calls = toolUses(reply.content);
    const isParallel = calls.map(({ name }) => this.state.spec?.traits[name]?.parallel);
    for (const [index, { id, name, input }] of calls.entries()) {
      const queued = index > 0 && !(isParallel[index] && isParallel[index - 1]);
      yield { type: 'call', callId: id, name, input, ...(queued && { queued }) };
    }
    if (reply.feedback) yield { type: 'retry', reason: reply.feedback };
  }

  /** Live text, progress and retries of the activities in flight. These are in no history. */
  *fromHeartbeats(pending: PendingActivity[]): Generator<RunEvent> {
    const sent = this.#sent;
    this.#sent = new Map();
    this.hasGap = false;
    const isNew = (key: string, value: string) => this.#sent.set(key, value) && sent.get(key) !== value;
    for (const { activityId, kind, place, isRunning, checkpoint, retry } of pending) {
      const callId = place && callAt(this.state, place)?.id;
      const bodies: EventBody[] = [];
      if (retry && isNew(`${activityId} retry`, String(retry.attempt))) {
        bodies.push({ type: 'retry', callId, ...retry, at: iso(retry.at) });
      }
      if (callId && checkpoint?.progress && isNew(activityId, checkpoint.progress)) {
        bodies.push({ type: 'progress', callId, text: checkpoint.progress });
      }
      if (kind === 'model') {
        const sample = (isRunning && checkpoint?.sample) || '';
        if (sample !== this.#shown.sample) bodies.unshift(...this.#discard());
        this.#shown.sample = sample;
        for (const part of sample ? KINDS : []) bodies.push(...this.#advance(part, checkpoint?.[part]));
      }
      for (const body of bodies) yield { ...body, step: place?.step ?? this.state.step + 1 };
    }
  }

  /** After a gap, nothing more is shown until the whole text fills it. */
  *#advance(kind: 'text' | 'thinking', tail: Tail | undefined): Generator<EventBody> {
    const shown = this.#shown[kind].length;
    this.hasGap ||= !!tail && tail.from > shown;
    const text = tail && tail.from <= shown ? tail.text.slice(shown - tail.from) : '';
    this.#shown[kind] += text;
    if (text) yield { type: kind, text };
  }

  *#discard(): Generator<EventBody> {
    if (this.#shown.text || this.#shown.thinking) yield { type: 'discard' };
    this.#shown = { sample: '', text: '', thinking: '' };
  }

  get waitsForMessage(): boolean {
    return this.state.chat && turnIsOver(this.state);
  }
}
