/** A turn is one message and all that the agent does about it. */
import type { RunEvent } from '../../client/index.js';
import { joinLogs } from '../../history/lineage.js';
import type { RunReader } from '../../history/reader.js';
import { pendingRequests } from '../../log/approvals.js';
import { apply } from '../../log/fold.js';
import { emptyState, hasMessage, type OpenRequest } from '../../log/state.js';

export interface Turn {
  /** The id of its message. */
  id: string;
  /** The events from this step on include its message. */
  fromStep: number;
}

/** A message from the console or the command has no id of its own. */
export const turnId = ({ id, step }: { id?: string; step: number }): string => id ?? `step-${step}`;

/** That turn, or the latest that waits behind no request. It reads back only as far as it must. */
export async function findTurn(reader: RunReader, id?: string): Promise<Turn | undefined> {
  const { current } = await reader.snapshot();
  for (let after = Infinity; ;) {
    const lineage = await reader.lineage(current, after);
    const state = emptyState();
    const turns: (Turn & { behind?: OpenRequest[] })[] = [];
    for (const { entry } of joinLogs(lineage)) {
      const step = state.step + 1;
      if (entry.type === 'begun' && entry.input.prompt) {
        turns.push({ id: turnId({ id: entry.input.messageId, step }), fromStep: Math.min(step, after + 1) });
      } else if (entry.type === 'message' && !hasMessage(state, entry.id)) {
        // The calls of the step before may yet ask for something.
        const fromStep = Math.min(step - 1, after + 1);
        turns.push({ id: turnId({ id: entry.id, step }), fromStep, behind: pendingRequests(state) });
      }
      apply(state, entry);
    }
    const isPending = (request: OpenRequest) => pendingRequests(state).includes(request);
    const turn = turns.findLast((each) => (id === undefined ? !each.behind?.some(isPending) : each.id === id));
    const oldest = lineage[0]?.inheritedStep;
    if (turn || oldest === undefined || oldest > after) return turn;
    after = oldest - 1;
  }
}

/** Moves each message that came during a reply to where the model heard it, so that messages divide the turns. */
export class TurnOrder {
  #messages: RunEvent[] = [];
  /** Text of a reply that may or may not have heard those messages. */
  #held: RunEvent[] = [];
  #nextReplyHears = false;

  *take(event: RunEvent): Generator<RunEvent> {
    switch (event.type) {
      case 'message':
        this.#nextReplyHears = false;
        if (event.queued) return void this.#messages.push(event);
        yield* this.#held.splice(0);
        yield* this.#release();
        break;
      case 'text':
      case 'thinking':
      case 'discard':
        if (this.#messages.length > 0 && !this.#nextReplyHears) return void this.#held.push(event);
        yield* this.#release();
        break;
      case 'step':
        yield* this.#release(event.unheard);
        this.#nextReplyHears = true;
        break;
      case 'result':
        this.#nextReplyHears = true;
        break;
      // The person looks at the newest turn, so a request or the end belongs there.
      case 'approval':
      case 'awaiting':
      case 'end':
        yield* this.#release();
        break;
      default:
    }
    yield event;
  }

  *#release(unheard = 0): Generator<RunEvent> {
    yield* this.#messages.splice(0, this.#messages.length - unheard);
    yield* this.#held.splice(0);
  }
}
