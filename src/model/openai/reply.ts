import { Blocks, type Event } from '../bridge/blocks.js';
import { ProviderError } from '../bridge/errors.js';
import { BROKEN_OFF } from '../reply.js';
import { addDelta, type PartialCall } from './calls.js';
import { REASONING_FIELDS } from './messages.js';
import { type ChatRequest, estimateTokens } from './request.js';
import type { Chunk } from './server.js';
import { type Piece, ThinkTags } from './think-tags.js';

type Kind = 'text' | 'think' | (typeof REASONING_FIELDS)[number];

const ENDS_AN_ANSWER = /^(stop|stop_sequence|eos|eos_token|end|end_turn|complete|function_call)$/i;
const FILTERED = /^content_filter|safety|recitation|prohibited|blocklist|sensitive/i;

/** Turns chunks into the Messages API's events. Calls wait for the end, because their pieces may interleave. */
export class Reply {
  readonly counts: Pick<Chunk, 'usage' | 'system_fingerprint'> = {};
  readonly #tags = new ThinkTags();
  readonly #blocks = new Blocks();
  #calls: PartialCall[] = [];
  #refused = false;
  #finishReason?: string;
  #hasReasoningField = false;

  constructor(private readonly request: ChatRequest) {}

  start(): Event {
    return this.#blocks.start(this.request.model, estimateTokens([this.request.messages, this.request.tools]));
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
    for (const { extra, ...call } of this.#calls) {
      if (extra) yield* this.#blocks.open({ type: 'redacted_thinking', data: JSON.stringify(extra) });
      yield* this.#blocks.writeCall(call);
    }
    yield* this.#blocks.end(stop_reason, this.#finalUsage());
  }

  #writePiece({ kind, words }: Piece): Generator<Event> {
    if (kind !== 'retract') return this.#write(kind, words);
    return this.#blocks.close({ type: 'thinking', thinking: words, signature: 'think' });
  }

  /** A thinking block's signature is the field or the tag that the thinking came from. */
  *#write(kind: Kind, words: string): Generator<Event> {
    if (words) yield* this.#blocks.write(kind, words, kind === 'text' ? undefined : kind);
  }

  #stopReason(): string {
    const reason = this.#finishReason;
    if (!reason || /error|abort|insufficient/.test(reason)) {
      throw new ProviderError(`The server broke off its reply (finish_reason: ${reason ?? 'none'}).`);
    }
    if (this.#refused || FILTERED.test(reason)) return 'refusal';
    if (/length|max_tokens/.test(reason)) return 'max_tokens';
    if (/^tool_(calls?|use)$/i.test(reason)) return 'tool_use';
    if (!ENDS_AN_ANSWER.test(reason)) return BROKEN_OFF + reason;
    return this.#calls.length > 0 ? 'tool_use' : 'end_turn';
  }

  /** A count that is missing or zero is estimated, or budgets and compaction would never act. */
  #finalUsage() {
    const { prompt_tokens, completion_tokens, total_tokens, prompt_tokens_details } = this.counts.usage ?? {};
    // Some servers count reasoning only in the total.
    const output = Math.max(completion_tokens ?? 0, prompt_tokens ? (total_tokens ?? 0) - prompt_tokens : 0);
    const output_tokens = output || estimateTokens(this.#blocks.written);
    if (!prompt_tokens) return { output_tokens };
    const cached = Math.min(prompt_tokens_details?.cached_tokens ?? 0, prompt_tokens);
    return { input_tokens: prompt_tokens - cached, cache_read_input_tokens: cached, output_tokens };
  }
}

function joinText(content: unknown): string {
  if (Array.isArray(content)) return content.map((part: { text?: string }) => part.text ?? '').join('');
  return typeof content === 'string' ? content : '';
}
