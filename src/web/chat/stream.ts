import type { RunEvent } from '../../client/index.js';
import type { Chat } from './chat.js';
import { type Chunk, lastStep, type Part, toReplyId } from './protocol.js';
import { ReplyMaker } from './reply.js';
import { findTurn, turnId, TurnOrder } from './turns.js';

/** A turn's reply from its start, until the turn ends or waits for a person. */
export async function* streamReply(chat: Chat, id: string, signal: AbortSignal): AsyncGenerator<Chunk> {
  yield { type: 'start', messageId: toReplyId(id) };
  const reply = new ReplyMaker(chat.services.aiSdk === 7);
  for await (const event of followTurn(chat, id, signal)) {
    if (event.type === 'rewind' || (event.type === 'end' && event.status !== 'completed')) {
      yield* reply.close({ isStopped: true });
      if (event.type === 'rewind') return yield { type: 'error', errorText: 'The chat was reset. Reload the page.' };
      if (event.status === 'cancelled') return yield { type: 'abort' };
      return yield { type: 'error', errorText: await chat.describeFailure(event.error) };
    }
    yield* reply.take(event);
    if (reply.isWaiting && (await chat.waitsOnlyFor([...reply.requests.keys()]))) break;
  }
  yield* reply.close();
  yield { type: 'finish', finishReason: reply.isWaiting ? 'tool-calls' : 'stop' };
}

async function* followTurn(chat: Chat, id: string, signal: AbortSignal): AsyncGenerator<RunEvent> {
  // A shared reader may still be on the execution before this turn's, and end with that.
  for (let tries = 0, isInTurn = false; !isInTurn && tries < 3; tries++) {
    const turn = await findTurn(chat.reader, id);
    if (!turn) return;
    const order = new TurnOrder();
    for await (const next of chat.services.followers.follow(chat.id, { fromStep: turn.fromStep, signal })) {
      for (const event of order.take(next)) {
        if (event.type === 'message' && isInTurn) return;
        if (event.type === 'message') isInTurn = turnId(event) === id;
        else if (isInTurn) yield event;
      }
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
    if (step > shownSteps || ['start', 'finish', 'abort', 'error'].includes(chunk.type)) return true;
    if (step < shownSteps || !('toolCallId' in chunk)) return false;
    const shown = calls.find(({ toolCallId }) => toolCallId === chunk.toolCallId);
    if (chunk.type === 'tool-approval-request') return shown?.approval?.id !== chunk.approvalId;
    if (chunk.type === 'tool-input-available') return !shown || (!chunk.providerExecuted && !!shown.providerExecuted);
    return true;
  };
}
