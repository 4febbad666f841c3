/** A chat's messages, for a page that has been reloaded. */
import type { RunEvent } from '../../client/index.js';
import { EventMaker } from '../../client/log-events.js';
import type { ResultContent } from '../../log/content.js';
import { toUsage } from '../../log/report.js';
import type { Chat } from './chat.js';
import { toParts } from './parts.js';
import { fromPrompt } from './prompt.js';
import { type Chunk, toReplyId, type UiMessage } from './protocol.js';
import { isRedo, toMessageId, toShownPrompt } from './redo.js';
import { ReplyMaker } from './reply.js';
import { turnId, TurnOrder } from './turns.js';

interface Turn {
  id: string;
  prompt: ResultContent;
  reply: ReplyMaker;
  chunks: Chunk[];
  /** It has not ended, and the chat's stream replays it. */
  isOpen?: true;
}

export async function readMessages(chat: Chat): Promise<UiMessage[]> {
  const { shown } = replaceRedone(await readTurns(chat));
  return shown.flatMap((turn): UiMessage[] => {
    const { id, prompt, reply, chunks, isOpen } = turn;
    const message: UiMessage = { id: toMessageId(id), role: 'user', parts: fromPrompt(toShownPrompt(id, prompt)) };
    const parts = toParts(chunks);
    // The stream puts a reply at the end, unless the page has it already. So one with messages below keeps its place.
    const isLeftOut = isOpen ? turn === shown.at(-1) && !reply.waitsForOthers : parts.length === 0;
    if (isLeftOut) return [message];
    return [
      message,
      { id: toReplyId(id), role: 'assistant', parts: parts.length > 0 ? parts : [{ type: 'step-start' }] },
    ];
  });
}

/** The calls of the replies that this turn replaces. */
export async function readKeptCalls(chat: Chat, id: string): Promise<Chunk[]> {
  return (isRedo(id) && replaceRedone(await readTurns(chat)).kept.get(id)) || [];
}

/** A page drops the replies that it regenerates. Their calls have had their effects, so the new reply begins with them. */
function replaceRedone(turns: Turn[]): { shown: Turn[]; kept: Map<string, Chunk[]> } {
  const shown: Turn[] = [];
  const kept = new Map<string, Chunk[]>();
  for (const turn of turns) {
    const first = isRedo(turn.id) ? shown.findIndex(({ id }) => toMessageId(id) === toMessageId(turn.id)) : -1;
    const calls = first < 0 ? [] : onlyCalls(shown.splice(first).flatMap(({ chunks }) => chunks));
    kept.set(turn.id, calls);
    shown.push({ ...turn, chunks: [...calls, ...turn.chunks] });
  }
  return { shown, kept };
}

function onlyCalls(chunks: Chunk[]): Chunk[] {
  const calls = chunks.filter((chunk) => chunk.type === 'start-step' || 'toolCallId' in chunk);
  return calls
    .filter(({ type }, index) => type !== 'start-step' || (calls[index + 1]?.type ?? type) !== type)
    .map((chunk) => ('providerExecuted' in chunk ? { ...chunk, providerExecuted: true } : chunk));
}

/** A run's own events lack the files of its messages and all but its last end, so this reads its executions. */
async function readTurns({ reader, services, mayDecide }: Chat): Promise<Turn[]> {
  const { current, ending } = await reader.snapshot();
  const lineage = await reader.lineage(current);
  const [maker, order] = [new EventMaker(), new TurnOrder(mayDecide)];
  const prompts = new Map<RunEvent, ResultContent | undefined>();
  const turns: Turn[] = [];

  function begin(message: RunEvent & { type: 'message' }): void {
    const prompt = prompts.get(message) ?? message.text;
    turns.push({ id: turnId(message), prompt, reply: new ReplyMaker(true, mayDecide), chunks: [] });
  }
  function take(next: RunEvent): void {
    for (const event of order.take(services.view.event(next))) {
      const { reply, chunks } = turns.at(-1) ?? {};
      if (reply) chunks?.push(...(event.type === 'end' ? reply.end(event, maker.state.rejection) : reply.take(event)));
      if (event.type === 'message') begin(event);
    }
  }

  for (const { entry } of lineage[0]?.carried ?? []) Array.from(maker.fromEntry(entry));
  for (const [index, { log, ending: end }] of lineage.entries()) {
    for (const { entry } of log) {
      for (const event of maker.fromEntry(entry)) {
        if (event.type === 'message' && entry.type === 'begun') prompts.set(event, entry.input.prompt);
        if (event.type === 'message' && entry.type === 'message') prompts.set(event, entry.text);
        take(event);
      }
    }
    // A run that is resumed goes on with the same reply.
    const isResumed = lineage[index + 1] && !lineage[index + 1]?.input.prompt;
    if (typeof end !== 'object' || isResumed) continue;
    take({ type: 'end', status: end.status, error: end.error, step: maker.state.step, usage: toUsage(maker.state) });
  }
  const last = turns.at(-1);
  if (last && !ending) Object.assign(last, { isOpen: true, chunks: [...last.chunks, ...last.reply.close()] });
  order.waiting.forEach(begin);
  return turns;
}
