import type Anthropic from '@anthropic-ai/sdk';
import type { ModelClient } from '../agent/models.js';
import { backOff } from '../common/backoff.js';
import { Deadline } from '../common/deadline.js';
import { parseExactly } from '../common/json.js';
import type { ApiUsage } from '../log/prices.js';
import { adaptToPlatform, networkOptions } from './clients.js';
import type { ModelRequest } from './request.js';

/** The API ends a reply after an hour. Past that, only pings are keeping the stream open. */
const MAX_STREAM_MS = 65 * 60_000;
/**
 * How long a silence may last before it counts as a stall. Anthropic's text flows steadily. But a long tool input is
 * held back until it is whole, thinking may be hidden, and a local model can take many minutes over a prompt.
 */
const SILENCE_MS = { inText: 60_000, elsewhere: 20 * 60_000 };
const CHARS_PER_OUTPUT_TOKEN = 4;

export class StalledError extends Error {}

export interface StreamOptions {
  signal: AbortSignal;
  /** Each earlier failure doubles the patience. */
  failures: number;
  /** Whether the reply comes from Anthropic's own API. */
  isAnthropicApi: boolean;
  /** Hears what the request has cost so far, estimated until the API has counted. */
  onUsage: (usage: ApiUsage) => void;
  onHeaders?: (headers: Headers | undefined) => void;
  onText?: (kind: 'text' | 'thinking', piece: string) => void;
}

/** Sends one request, always as a stream, and never retries. */
export async function streamReply(
  client: ModelClient,
  request: ModelRequest,
  { signal, failures, isAnthropicApi, onUsage, onHeaders, onText }: StreamOptions,
): Promise<Anthropic.Message> {
  const api = 'betas' in request && client.beta ? (client.beta.messages as ModelClient['messages']) : client.messages;
  const patience = (firstMs: number) => backOff(failures + 1, { firstMs, maxMs: Math.min(5 * firstMs, MAX_STREAM_MS) });
  let silenceMs = patience(SILENCE_MS.elsewhere);
  using stall = new Deadline(silenceMs, signal);
  const stream = api.stream(adaptToPlatform(request, client), {
    signal: stall.signal,
    maxRetries: 0,
    timeout: MAX_STREAM_MS,
    streamIdleTimeout: null,
    ...(await networkOptions(client)),
  });

  const inputs: string[] = [];
  let chars = 0;
  stream.on('connect', () => onHeaders?.(stream.response?.headers));
  stream.on('streamEvent', (event, { usage }) => {
    const delta = event.type === 'content_block_delta' ? event.delta : undefined;
    if (event.type === 'content_block_delta' && delta?.type === 'input_json_delta') {
      inputs[event.index] = (inputs[event.index] ?? '') + delta.partial_json;
    }
    if (delta?.type === 'text_delta') onText?.('text', delta.text);
    if (delta?.type === 'thinking_delta') onText?.('thinking', delta.thinking);
    chars += delta ? writtenIn(delta).length : 0;
    onUsage({ ...usage, output_tokens: Math.max(usage.output_tokens, Math.ceil(chars / CHARS_PER_OUTPUT_TOKEN)) });
    silenceMs = patience(isAnthropicApi && delta?.type === 'text_delta' ? SILENCE_MS.inText : SILENCE_MS.elsewhere);
    stall.restart(silenceMs);
  });

  const message = await stream.finalMessage().catch((error: unknown) => {
    if (signal.aborted || !stall.signal.aborted) throw error;
    throw new StalledError(`The stream was silent for ${silenceMs / 1000} s.`);
  });
  if (!message.stop_reason) throw new Error('The stream ended without a stop reason.');
  onUsage(message.usage);
  // The SDK's parser rounds long integers, and completes JSON that was cut off.
  const content = message.content.map((block, index) =>
    block.type === 'tool_use' && inputs[index] && message.stop_reason === 'tool_use'
      ? { ...block, input: parseExactly(inputs[index]) }
      : block,
  );
  return { ...message, content };
}

function writtenIn(delta: Anthropic.RawContentBlockDelta): string {
  if (delta.type === 'input_json_delta') return delta.partial_json;
  return delta.type === 'text_delta' ? delta.text : delta.type === 'thinking_delta' ? delta.thinking : '';
}
