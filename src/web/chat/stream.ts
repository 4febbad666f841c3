import type { RunEvent } from '../../client/index.js';
import type { Chat } from './chat.js';
import { readKeptCalls } from './messages.js';
import { type Chunk, lastStep, type Part, toReplyId } from './protocol.js';
import { ReplyMaker } from './reply.js';
import { findTurn, findUnheard, turnId, TurnOrder } from './turns.js';

interface StreamOptions {
  signal: AbortSignal;
  /** Goes on with the replies to later messages. The SDK takes several only in a stream that it resumes. */
  andLater?: boolean;
}

/** A turn's reply from its start, until the turn ends or waits for a person. */
export async function* streamReply(chat: Chat, id: string, { signal, andLater }: StreamOptions): AsyncGenerator<Chunk> {
  async function* begin(turn: string): AsyncGenerator<Chunk, ReplyMaker> {
    yield { type: 'start', messageId: toReplyId(turn) };
    yield* await readKeptCalls(chat, turn);
    return new ReplyMaker(chat.services.aiSdk === 7, chat.mayDecide);
  }
  let reply = yield* begin(id);
  let next: string | undefined;
  for await (const event of followTurn(chat, id, signal)) {
    if (next && event.type !== 'message') [reply, next] = [yield* begin(next), undefined];
    if (event.type === 'rewind') return yield { type: 'error', errorText: 'The chat was reset. Reload the page.' };
    if (event.type === 'end' && event.status !== 'completed') return yield* reply.end(event, await chat.rejection());
    yield* reply.take(event);
    if (event.type === 'message' && !andLater) break;
    if (event.type === 'message') next = turnId(event);
    if (reply.isWaiting && (await chat.waitsOnlyFor([...reply.requests.keys()]))) break;
  }
  yield* reply.close();
  yield { type: 'finish', finishReason: reply.isWaiting ? 'tool-calls' : 'stop' };
}

/** The events after a turn's message. There are none while the message waits for somebody else's decision. */
async function* followTurn(chat: Chat, id: string, signal: AbortSignal): AsyncGenerator<RunEvent> {
  // A shared reader may still be on the execution before this turn's, and end with that.
  for (let tries = 0, isInTurn = false; !isInTurn && tries < 3; tries++) {
    const turn = await findTurn(chat.reader, id);
    if (!turn) return;
    const order = new TurnOrder(chat.mayDecide);
    for await (const next of chat.services.followers.follow(chat.id, { fromStep: turn.fromStep, signal })) {
      const events = [...order.take(next)];
      const unheard = order.heldStep && (await findUnheard(chat.reader, order.heldStep));
      for (const event of unheard ? [...events, ...order.place(unheard)] : events) {
        if (isInTurn) yield event;
        else isInTurn = event.type === 'message' && turnId(event) === id;
      }
      const mayBeHeldUp =
        !isInTurn && order.waiting.length > 0 && ['message', 'approval', 'awaiting'].includes(next.type);
      if (mayBeHeldUp && (await chat.isHeldUpByOthers(id))) return;
    }
  }
}

/** After a decision the page adds to the reply that it has. This tells which chunks of a replay it still lacks. */
export function isNewTo(parts: Part[]): (chunk: Chunk) => boolean {
  const shownSteps = parts.filter(({ type }) => type === 'step-start').length;
  const calls = lastStep(parts);
  let step = 0;
  return (chunk) => {
    if (chunk.type === 'start-step') step++;
    if (step > shownSteps || ['start', 'finish', 'data-ending', 'abort', 'error'].includes(chunk.type)) return true;
    if (step < shownSteps || !('toolCallId' in chunk)) return false;
    const shown = calls.find(({ toolCallId }) => toolCallId === chunk.toolCallId);
    if (chunk.type === 'tool-approval-request') return shown?.approval?.id !== chunk.approvalId;
    if (chunk.type !== 'tool-input-available' || chunk.providerMetadata) return true;
    return !shown || (!chunk.providerExecuted && !!shown.providerExecuted);
  };
}
