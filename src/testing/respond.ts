// Sends a script's reply as an HTTP response.
import type { ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { type MessagesRequest, tokensIn } from './request.js';
import { type ErrorReply, freshId, type MessageReply, type ReplyBlock } from './script.js';
import { signThinking } from './signatures.js';

type Event = { type: string } & Record<string, unknown>;
type Message = ReturnType<typeof messageFor>;

export function sendJson(response: ServerResponse, body: unknown, status = 200, headers = {}): void {
  response.writeHead(status, { 'content-type': 'application/json', ...headers });
  response.end(JSON.stringify(body));
}

export function sendError(response: ServerResponse, { status, headers, error }: ErrorReply): void {
  sendJson(response, { type: 'error', error }, status, headers);
}

export async function sendMessage(
  response: ServerResponse,
  request: MessagesRequest,
  { delayMs, fault, ...reply }: MessageReply,
  inputTokens: number,
): Promise<void> {
  const message = messageFor(request, reply, inputTokens);
  if (!request.stream) return sendJson(response, message);
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  for (const event of fault ? unfinished(message) : [...unfinished(message), ...ending(message)]) {
    if (response.destroyed) return;
    response.write(encode(event));
    if (delayMs) await sleep(delayMs);
  }
  if (fault === 'reset') response.write('\n', () => response.destroy());
  else if (fault === 'overloaded') response.end(encode(OVERLOADED));
  else if (fault !== 'stall') response.end();
}

const OVERLOADED = { type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } };

const encode = (event: Event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;

export function messageFor(request: MessagesRequest, { content, usage, ...fields }: MessageReply, inputTokens: number) {
  const signed = (block: ReplyBlock) =>
    block.type === 'thinking'
      ? { ...block, signature: block.signature ?? signThinking(request, block.thinking) }
      : block;
  return {
    type: 'message',
    id: freshId('msg'),
    role: 'assistant',
    model: request.model,
    content: content.map(signed),
    stop_reason: content.some(({ type }) => type === 'tool_use') ? 'tool_use' : 'end_turn',
    stop_sequence: null,
    stop_details: null,
    container: null,
    usage: {
      input_tokens: inputTokens,
      output_tokens: tokensIn(JSON.stringify(content)),
      cache_read_input_tokens: 0,
      cache_creation_input_tokens: 0,
      ...usage,
    },
    ...fields,
  };
}

/** The events up to the last delta of the last block. */
function unfinished(message: Message): Event[] {
  const usage = { ...message.usage, output_tokens: 1 };
  const blocks = message.content.flatMap((block, index) => {
    const { opening, deltas } = takeApart(block);
    return [
      { type: 'content_block_start', index, content_block: { ...block, ...opening } },
      ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
      { type: 'content_block_stop', index },
    ];
  });
  const empty = { ...message, content: [], stop_reason: null, stop_details: null, usage };
  return [{ type: 'message_start', message: empty }, ...blocks.slice(0, -1)];
}

function ending({ content, stop_reason, stop_sequence, stop_details, container, usage }: Message): Event[] {
  return [
    ...(content.length > 0 ? [{ type: 'content_block_stop', index: content.length - 1 }] : []),
    { type: 'message_delta', delta: { stop_reason, stop_sequence, stop_details, container }, usage },
    { type: 'message_stop' },
  ];
}

function takeApart(block: ReplyBlock): { opening?: object; deltas: Event[] } {
  if (block.type === 'text') return { opening: { text: '' }, deltas: toDeltas('text_delta', 'text', block.text) };
  if (block.type === 'thinking') {
    const signature = { type: 'signature_delta', signature: block.signature };
    const thoughts = toDeltas('thinking_delta', 'thinking', block.thinking);
    return { opening: { thinking: '', signature: '' }, deltas: [...thoughts, signature] };
  }
  if (block.type === 'tool_use' || block.type === 'server_tool_use') {
    const json = JSON.stringify(block.input);
    return { opening: { input: {} }, deltas: toDeltas('input_json_delta', 'partial_json', json) };
  }
  return { deltas: [] };
}

const SHORTEST_DELTA = 16;
const MOST_DELTAS = 32;

function toDeltas(type: string, field: string, whole: string): Event[] {
  const characters = Array.from(whole);
  const length = Math.max(SHORTEST_DELTA, Math.ceil(characters.length / MOST_DELTAS));
  return Array.from({ length: Math.ceil(characters.length / length) }, (_, n) => ({
    type,
    [field]: characters.slice(n * length, (n + 1) * length).join(''),
  }));
}
