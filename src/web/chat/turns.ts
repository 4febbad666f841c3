/** A turn is one message and all that the agent does about it. */
import type { RunEvent } from '../../client/index.js';
import { joinLogs } from '../../history/lineage.js';
import type { RunReader } from '../../history/reader.js';
import { apply } from '../../log/fold.js';
import { activityType } from '../../log/protocol.js';
import { emptyState, hasMessage } from '../../log/state.js';
import type { Decidable } from '../rights.js';

export interface Turn {
  /** The id of its message. */
  id: string;
  /** The events from this step on include its message. */
  fromStep: number;
}

/** A message from the console or the command has no id of its own. */
export const turnId = ({ id, step }: { id?: string; step: number }): string => id ?? `step-${step}`;

/** That turn, or the latest whose reply has begun. It reads back only as far as it must. */
export async function findTurn(reader: RunReader, id?: string): Promise<Turn | undefined> {
  const { current } = await reader.snapshot();
  for (let after = Infinity; ;) {
    const lineage = await reader.lineage(current, after);
    const state = emptyState();
    const turns: (Turn & { isQueued?: true })[] = [];
    for (const { entry } of joinLogs(lineage)) {
      const step = state.step + 1;
      if (entry.type === 'begun' && entry.input.prompt) {
        turns.push({ id: turnId({ id: entry.input.messageId, step }), fromStep: Math.min(step, after + 1) });
      } else if (entry.type === 'message' && !hasMessage(state, entry.id)) {
        // The calls of the step before may yet ask for something.
        const fromStep = Math.min(step - 1, after + 1);
        turns.push({ id: turnId({ id: entry.id, step }), fromStep, isQueued: true });
      }
      apply(state, entry);
    }
    const hasBegun = (index: number) => !turns[index]?.isQueued || index < turns.length - state.inbox.length;
    const turn = turns.findLast((each, index) => (id === undefined ? hasBegun(index) : each.id === id));
    const oldest = lineage[0]?.inheritedStep;
    if (turn || oldest === undefined || oldest > after) return turn;
    after = oldest - 1;
  }
}

/** The ids of the messages that came after the request for this step, if that request is under way. */
export async function findUnheard(reader: RunReader, step: number): Promise<(string | undefined)[] | undefined> {
  const snapshot = await reader.snapshot();
  const { current, description } = snapshot;
  const asking = description.pendingActivities?.find((each) => each.activityType?.name === activityType('askModel'));
  const request = asking && current.scheduled(asking.activityId ?? '');
  if (!request || request.isClosed || (await reader.state(snapshot)).step + 1 !== step) return undefined;
  return current.log.slice(request.position).flatMap(({ entry }) => (entry.type === 'message' ? [entry.id] : []));
}

/** Moves each message that came during a reply to where the model heard it, so that messages divide the turns. */
export class TurnOrder {
  /** The messages that have no place yet. */
  readonly waiting: (RunEvent & { type: 'message' })[] = [];
  /** Text of a reply that may or may not have heard those messages. */
  #held: RunEvent[] = [];
  /** The events of the calls that have no result yet. */
  #open: (RunEvent & { callId: string })[] = [];
  #nextReplyHears = false;
  /** The step whose text is known to come before all of those messages. */
  #placedStep: number | undefined;

  constructor(private readonly mayDecide: (request: Decidable) => boolean) {}

  /** The step of the text that is held. */
  get heldStep(): number | undefined {
    return this.#held.at(-1)?.step;
  }

  /** Lets the held text go, once it is known which messages came too late for it. */
  *place(unheard: (string | undefined)[]): Generator<RunEvent> {
    this.#placedStep = this.heldStep;
    yield* this.#release(this.waiting.filter(({ id }) => unheard.includes(id)).length);
  }

  *take(event: RunEvent): Generator<RunEvent> {
    switch (event.type) {
      case 'message':
        this.#nextReplyHears = false;
        if (event.queued) return void this.waiting.push(event);
        this.#open = [];
        yield* this.#held.splice(0);
        yield* this.#release();
        break;
      case 'text':
      case 'thinking':
      case 'discard':
        if (event.step === this.#placedStep) {
          // The next try may hear more.
          if (event.type === 'discard') this.#placedStep = undefined;
          break;
        }
        if (this.waiting.length > 0 && !this.#nextReplyHears) return void this.#held.push(event);
        yield* this.#release();
        break;
      case 'step':
        yield* this.#release(event.unheard);
        this.#open = [];
        this.#nextReplyHears = true;
        break;
      case 'call':
      case 'subagent':
      case 'decision':
      case 'answered':
        this.#open.push(event);
        this.#nextReplyHears = false;
        break;
      case 'result':
        this.#open = this.#open.filter(({ callId }) => callId.replace(/#\d+$/, '') !== event.callId);
        this.#nextReplyHears = !this.#open.some(({ type }) => type === 'call');
        break;
      case 'approval':
      case 'awaiting':
        // A page can decide only in its last message, so the open calls move there.
        if (this.waiting.length > 0 && this.mayDecide(event)) yield* [...this.#release(), ...this.#open];
        this.#open.push(event);
        break;
      case 'end':
        // The reply that was cut off ends above the messages that it never heard.
        if (this.waiting.length > 0 && !this.#nextReplyHears) yield* [...this.#held.splice(0), event];
        yield* this.#release();
        break;
      default:
    }
    yield event;
  }

  *#release(unheard = 0): Generator<RunEvent> {
    yield* this.waiting.splice(0, this.waiting.length - unheard);
    yield* this.#held.splice(0);
  }
}
