import { randomUUID } from 'node:crypto';
import type Anthropic from '@anthropic-ai/sdk';
import { addDelta, finishedCalls, type PartialCall } from './calls.js';
import { ChatError } from './errors.js';
import { REASONING_FIELDS } from './messages.js';
import { type ChatRequest, estimateTokens } from './request.js';
import type { Chunk } from './server.js';
import { type Piece, ThinkTags } from './think-tags.js';

type Kind = 'text' | 'think' | (typeof REASONING_FIELDS)[number];

export type Event = { type: string } & Record<string, unknown>;

/** The API has no event that takes text back. So a block's stop event says when its text turned out to be thinking. */
export function applyRetraction(event: Anthropic.MessageStreamEvent, message: Anthropic.Message): void {
  if (event.type === 'content_block_stop' && 'thinking' in event) {
    message.content[event.index] = { type: 'thinking', thinking: String(event.thinking), signature: 'think' };
  }
}

/** Turns chunks into the Messages API's events. Calls wait for the end, because their pieces may interleave. */
export class Reply {
  readonly counts: Pick<Chunk, 'usage' | 'system_fingerprint'> = {};
  readonly #tags = new ThinkTags();
  #index = -1;
  /** The type of the open block. For a thinking block, it is the field or the tag that the thinking came from. */
  #open?: string;
  #calls: PartialCall[] = [];
  #written = '';
  #refused = false;
  #finishReason?: string;
  #hasReasoningField = false;

  constructor(private readonly request: ChatRequest) {}

  start(): Event {
    const usage = { input_tokens: estimateTokens([this.request.messages, this.request.tools]), output_tokens: 0 };
    const identity = { id: `msg_${randomUUID()}`, type: 'message', role: 'assistant', model: this.request.model };
    return { type: 'message_start', message: { ...identity, content: [], stop_reason: null, usage } };
  }

  *read({ choices, usage, system_fingerprint }: Chunk): Generator<Event> {
    const { delta, finish_reason } = choices?.[0] ?? {};
    this.counts.usage = usage ?? this.counts.usage;
    this.counts.system_fingerprint ??= system_fingerprint;
    this.#finishReason = finish_reason || this.#finishReason;
    this.#refused ||= !!delta?.refusal;
    const field = REASONING_FIELDS.find((name) => delta?.[name]);
    this.#hasReasoningField ||= !!field;
    if (field) yield* this.#write(field, joinText(delta?.[field]));
    const words = joinText(delta?.content || delta?.refusal);
    for (const piece of this.#tags.read(words, !this.#hasReasoningField)) yield* this.#writePiece(piece);
    for (const piece of delta?.tool_calls ?? []) addDelta(this.#calls, piece);
  }

  *end(): Generator<Event> {
    const stop_reason = this.#stopReason();
    yield* this.#writePiece(this.#tags.flush());
    for (const { id, name, json, extra } of finishedCalls(this.#calls)) {
      if (extra) yield* this.#openBlock({ type: 'redacted_thinking', data: JSON.stringify(extra) });
      yield* this.#openBlock({ type: 'tool_use', id, name, input: {} });
      const delta = { type: 'input_json_delta', partial_json: json };
      yield { type: 'content_block_delta', index: this.#index, delta };
    }
    yield* this.#closeBlock();
    yield { type: 'message_delta', delta: { stop_reason, stop_sequence: null }, usage: this.#finalUsage() };
    yield { type: 'message_stop' };
  }

  #writePiece({ kind, words }: Piece): Generator<Event> {
    return kind === 'retract' ? this.#closeBlock({ thinking: words }) : this.#write(kind, words);
  }

  *#write(kind: Kind, words: string): Generator<Event> {
    if (!words) return;
    if (this.#open !== kind) {
      const block = kind === 'text' ? { type: 'text', text: '' } : { type: 'thinking', thinking: '', signature: kind };
      yield* this.#openBlock(block, kind);
    }
    this.#written += words;
    const delta = kind === 'text' ? { type: 'text_delta', text: words } : { type: 'thinking_delta', thinking: words };
    yield { type: 'content_block_delta', index: this.#index, delta };
  }

  *#openBlock(block: Event, kind = block.type): Generator<Event> {
    yield* this.#closeBlock();
    this.#open = kind;
    yield { type: 'content_block_start', index: ++this.#index, content_block: block };
  }

  *#closeBlock(retraction?: { thinking: string }): Generator<Event> {
    if (this.#open) yield { type: 'content_block_stop', index: this.#index, ...retraction };
    this.#open = undefined;
  }

  #stopReason(): string {
    const reason = this.#finishReason;
    if (!reason || /error|abort|insufficient/.test(reason)) {
      throw new ChatError(`The server broke off its reply (finish_reason: ${reason ?? 'none'}).`);
    }
    if (this.#refused || reason === 'content_filter') return 'refusal';
    if (/length|max_tokens/.test(reason)) return 'max_tokens';
    return this.#calls.length > 0 || reason === 'tool_calls' ? 'tool_use' : 'end_turn';
  }

  /** A count that is missing or zero is estimated, or budgets and compaction would never act. */
  #finalUsage() {
    const { prompt_tokens, completion_tokens, total_tokens, prompt_tokens_details } = this.counts.usage ?? {};
    // Some servers count reasoning only in the total.
    const output = Math.max(completion_tokens ?? 0, prompt_tokens ? (total_tokens ?? 0) - prompt_tokens : 0);
    const output_tokens = output || estimateTokens([this.#written, this.#calls]);
    if (!prompt_tokens) return { output_tokens };
    const cached = Math.min(prompt_tokens_details?.cached_tokens ?? 0, prompt_tokens);
    return { input_tokens: prompt_tokens - cached, cache_read_input_tokens: cached, output_tokens };
  }
}

function joinText(content: unknown): string {
  if (Array.isArray(content)) return content.map((part: { text?: string }) => part.text ?? '').join('');
  return typeof content === 'string' ? content : '';
}
