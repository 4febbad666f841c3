/** A chat's messages, for a page that has been reloaded. */
import type { RunEvent } from '../../client/index.js';
import { type Chat, REDO_NOTE } from './chat.js';
import { type Chunk, type Part, toReplyId, type UiMessage } from './protocol.js';
import { ReplyMaker } from './reply.js';
import { findTurn, turnId, TurnOrder } from './turns.js';

/** A reply that has not ended is left out, since the chat's stream replays it. */
export async function readMessages(chat: Chat): Promise<UiMessage[]> {
  const messages: UiMessage[] = [];
  for (const [message, ...events] of await readTurns(chat)) {
    if (message?.type !== 'message') continue;
    const isRedo = message.text.startsWith(REDO_NOTE);
    const id = isRedo ? turnId(message).replace(/~\w+~\d+$/, '') : turnId(message);
    const replaced = isRedo ? messages.findIndex((each) => each.id === id) : -1;
    if (replaced >= 0) messages.length = replaced;
    const text = isRedo ? message.text.slice(REDO_NOTE.length + 1) : message.text;
    messages.push({ id, role: 'user', parts: [{ type: 'text', text }] });
    const reply = new ReplyMaker(true);
    const parts = toParts([...events.flatMap((event) => [...reply.take(event)]), ...reply.close({ isStopped: true })]);
    if (parts.length > 0) messages.push({ id: toReplyId(turnId(message)), role: 'assistant', parts });
  }
  return messages;
}

async function readTurns({ reader, run, services }: Chat): Promise<RunEvent[][]> {
  const latest = await findTurn(reader);
  const { ending } = await reader.snapshot();
  const order = new TurnOrder();
  const turns: RunEvent[][] = [];
  // Only step 0 is sure to include a first message whose reply failed or was cancelled.
  for await (const next of latest ? run.events({ fromStep: 0 }) : []) {
    const isLast = !ending && next.type === 'message' && turnId(next) === latest?.id;
    for (const event of order.take(isLast ? { ...next, queued: undefined } : next)) {
      if (event.type === 'message') turns.push([]);
      turns.at(-1)?.push(services.view.event(event));
    }
    if (isLast) break;
  }
  return turns;
}

/** What the SDK makes of these chunks. */
function toParts(chunks: Chunk[]): Part[] {
  const parts: (Part & { id?: string; input?: unknown })[] = [];
  for (const chunk of chunks) {
    const step = parts.findLastIndex(({ type }) => type === 'step-start') + 1;
    const call =
      'toolCallId' in chunk ? parts.slice(step).find((part) => part.toolCallId === chunk.toolCallId) : undefined;
    const update = (fields: Partial<Part> & { input?: unknown }) => Object.assign(call ?? {}, fields);
    switch (chunk.type) {
      case 'start-step':
        parts.push({ type: 'step-start' });
        break;
      case 'reset-step':
        parts.length = step;
        break;
      case 'text-start':
      case 'reasoning-start':
        parts.push({ type: chunk.type.replace('-start', ''), id: chunk.id, text: '', state: 'done' });
        break;
      case 'text-delta':
      case 'reasoning-delta':
        for (const part of parts.slice(step)) if (part.id === chunk.id) part.text += chunk.delta;
        break;
      case 'source-url':
        parts.push(chunk);
        break;
      case 'tool-input-available': {
        const { toolName, toolCallId, input } = chunk;
        if (call) update({ input });
        else parts.push({ type: `tool-${toolName}`, toolCallId, input, providerExecuted: true });
        break;
      }
      case 'tool-approval-request':
        update({ approval: { id: chunk.approvalId, approved: true } });
        break;
      case 'tool-output-denied':
        update({ state: 'output-denied', approval: { id: call?.approval?.id ?? '', approved: false } });
        break;
      case 'tool-output-available':
        update({ state: 'output-available', output: chunk.output });
        break;
      case 'tool-output-error':
        update({ state: 'output-error', errorText: chunk.errorText, output: undefined, approval: undefined });
        break;
      default:
    }
  }
  return parts;
}
