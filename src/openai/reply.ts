import { randomUUID } from 'node:crypto';
import type OpenAI from 'openai';
import { addDelta, type CallDelta, finishedCalls, type PartialCall } from './calls.js';
import { REASONING_FIELDS } from './messages.js';
import type { ChatRequest } from './request.js';

type Kind = 'text' | (typeof REASONING_FIELDS)[number];

interface Delta extends Partial<Record<'content' | 'refusal' | (typeof REASONING_FIELDS)[number], unknown>> {
  tool_calls?: CallDelta[] | null;
}

export interface Chunk {
  choices?: { delta?: Delta; finish_reason?: string | null }[] | null;
  usage?: Partial<OpenAI.CompletionUsage> | null;
}

type Event = { type: string } & Record<string, unknown>;

/** The Messages API's events for a stream of chunks. */
export async function* eventsOf(chunks: AsyncIterable<Chunk>, request: ChatRequest): AsyncGenerator<Event> {
  const reply = new Reply(request);
  yield reply.start();
  for await (const chunk of chunks) yield* reply.read(chunk);
  yield* reply.end();
}

/** Text and reasoning pass as they come. Calls wait for the end, because their pieces may interleave. */
class Reply {
  #index = -1;
  #open?: Kind;
  #calls: PartialCall[] = [];
  #written = '';
  #refused = false;
  #finishReason?: string;
  #usage: Chunk['usage'];

  constructor(private readonly request: ChatRequest) {}

  start(): Event {
    const usage = { input_tokens: estimateTokens([this.request.messages, this.request.tools]), output_tokens: 0 };
    const identity = { id: `msg_${randomUUID()}`, type: 'message', role: 'assistant', model: this.request.model };
    return { type: 'message_start', message: { ...identity, content: [], stop_reason: null, usage } };
  }

  *read({ choices, usage }: Chunk): Generator<Event> {
    const { delta, finish_reason } = choices?.[0] ?? {};
    this.#usage = usage ?? this.#usage;
    this.#finishReason = finish_reason || this.#finishReason;
    this.#refused ||= !!delta?.refusal;
    const field = REASONING_FIELDS.find((name) => delta?.[name]);
    if (field) yield* this.#write(field, delta?.[field]);
    yield* this.#write('text', delta?.content || delta?.refusal);
    for (const piece of delta?.tool_calls ?? []) {
      addDelta(this.#calls, piece);
      // Shows that the stream is alive while a long call is held back.
      yield { type: 'message_delta', delta: { stop_reason: null }, usage: { output_tokens: 0 } };
    }
  }

  *end(): Generator<Event> {
    const stop_reason = this.#stopReason();
    yield* this.#closeBlock();
    for (const { id, name, input } of finishedCalls(this.#calls)) {
      const index = ++this.#index;
      yield { type: 'content_block_start', index, content_block: { type: 'tool_use', id, name, input: {} } };
      yield {
        type: 'content_block_delta',
        index,
        delta: { type: 'input_json_delta', partial_json: JSON.stringify(input) },
      };
      yield { type: 'content_block_stop', index };
    }
    yield { type: 'message_delta', delta: { stop_reason, stop_sequence: null }, usage: this.#finalUsage() };
    yield { type: 'message_stop' };
  }

  *#write(kind: Kind, piece: unknown): Generator<Event> {
    const words = Array.isArray(piece) ? piece.map((part: { text?: string }) => part.text ?? '').join('') : piece;
    if (typeof words !== 'string' || !words) return;
    if (this.#open !== kind) {
      yield* this.#closeBlock();
      this.#open = kind;
      const block = kind === 'text' ? { type: 'text', text: '' } : { type: 'thinking', thinking: '', signature: kind };
      yield { type: 'content_block_start', index: ++this.#index, content_block: block };
    }
    this.#written += words;
    const delta = kind === 'text' ? { type: 'text_delta', text: words } : { type: 'thinking_delta', thinking: words };
    yield { type: 'content_block_delta', index: this.#index, delta };
  }

  *#closeBlock(): Generator<Event> {
    if (this.#open) yield { type: 'content_block_stop', index: this.#index };
  }

  #stopReason(): string {
    const reason = this.#finishReason;
    if (!reason || /error|abort|insufficient/.test(reason)) {
      throw new Error(`The server broke off its reply (finish_reason: ${reason ?? 'none'}).`);
    }
    if (this.#refused || reason === 'content_filter') return 'refusal';
    if (/length|max_tokens/.test(reason)) return 'max_tokens';
    return this.#calls.length > 0 || reason === 'tool_calls' ? 'tool_use' : 'end_turn';
  }

  /** A count that is missing or zero is estimated, or budgets and compaction would never act. */
  #finalUsage() {
    const { prompt_tokens, completion_tokens, total_tokens, prompt_tokens_details } = this.#usage ?? {};
    // Some servers count reasoning only in the total.
    const output = Math.max(completion_tokens ?? 0, prompt_tokens ? (total_tokens ?? 0) - prompt_tokens : 0);
    const output_tokens = output || estimateTokens([this.#written, this.#calls]);
    if (!prompt_tokens) return { output_tokens };
    const cached = Math.min(prompt_tokens_details?.cached_tokens ?? 0, prompt_tokens);
    return { input_tokens: prompt_tokens - cached, cache_read_input_tokens: cached, output_tokens };
  }
}

const BYTES_PER_TOKEN = 3.5;
const ATTACHMENT = ' '.repeat(1500 * BYTES_PER_TOKEN);

function estimateTokens(value: unknown): number {
  const json = JSON.stringify(value, (key, inner: unknown) =>
    key === 'image_url' || key === 'file_data' ? ATTACHMENT : inner,
  );
  return Math.ceil(Buffer.byteLength(json) / BYTES_PER_TOKEN);
}
