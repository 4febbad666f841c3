/** Turns the parts of an AI SDK model's stream into the Messages API's events. */
import type { LanguageModelV2Usage, LanguageModelV3StreamPart } from '@ai-sdk/provider';
import type Anthropic from '@anthropic-ai/sdk';
import { Blocks, type Event, PING } from '../bridge/blocks.js';
import { ProviderError } from '../bridge/errors.js';
import { estimateTokens } from '../openai/request.js';
import { BROKEN_OFF } from '../reply.js';
import { addMetadata, type Metadata, SIGNATURE, toMetadataBlock } from './metadata.js';

type Part = LanguageModelV3StreamPart;
type Finish = Extract<Part, { type: 'finish' }>;

export async function* translate(parts: AsyncIterable<Part>, params: Anthropic.MessageCreateParams) {
  const reply = new Reply();
  yield reply.blocks.start(params.model, estimateTokens([params.system, params.messages, params.tools]));
  yield* reply.blocks.open(toMetadataBlock({}));
  let finish: Finish | undefined;
  for await (const part of parts) {
    if (part.type === 'finish') finish = part;
    const events = [...reply.read(part)];
    yield* events.length > 0 ? events : [PING];
  }
  if (!finish) throw new ProviderError('The provider broke off its reply.');
  yield* reply.end(finish);
}

class Reply {
  readonly blocks = new Blocks();
  readonly #metadata: Metadata = {};
  /** By the id of a text or a reasoning: its block, and what was said of it before it had one. */
  readonly #places = new Map<string, number>();
  readonly #early = new Map<string, Metadata[number]>();

  *read(part: Part): Generator<Event> {
    if (part.type === 'tool-call' && !part.providerExecuted) {
      yield* this.blocks.writeCall({ id: part.toolCallId, name: part.toolName, json: part.input });
      return addMetadata(this.#metadata, this.blocks.index, part.providerMetadata);
    }
    if (!/^(text|reasoning)-/.test(part.type) || !('id' in part) || part.type === 'response-metadata') return;
    const [isThinking, words] = [part.type.startsWith('reasoning'), 'delta' in part ? part.delta : ''];
    const key = `${isThinking} ${part.id}`;
    // Thinking may be hidden, and be only its metadata. A text without words must have no block.
    if (words || part.type === 'reasoning-start') {
      yield* this.blocks.write(key, words, isThinking ? SIGNATURE : undefined);
      this.#places.set(key, this.blocks.index);
    }
    const index = this.#places.get(key);
    if (index === undefined) return void this.#early.set(key, part.providerMetadata ?? this.#early.get(key));
    for (const each of [this.#early.get(key), part.providerMetadata]) addMetadata(this.#metadata, index, each);
    this.#early.delete(key);
  }

  *end({ finishReason, usage }: Finish): Generator<Event> {
    yield* this.blocks.close();
    yield { type: 'content_block_stop', index: 0, block: toMetadataBlock(this.#metadata) };
    yield* this.blocks.end(this.#toStopReason(finishReason), this.#toUsage(usage));
  }

  /** Version 2 of the interface has only the unified reason. */
  #toStopReason(reason: Finish['finishReason'] | string): string {
    const { unified, raw = unified } = typeof reason === 'string' ? { unified: reason } : reason;
    if (unified === 'stop') return this.blocks.hasCalls ? 'tool_use' : 'end_turn';
    const known: Record<string, string> = {
      'tool-calls': 'tool_use',
      length: 'max_tokens',
      'content-filter': 'refusal',
    };
    return known[unified] ?? BROKEN_OFF + raw;
  }

  /** A count that is missing is estimated, or budgets and compaction would never act. */
  #toUsage(usage: Finish['usage'] | LanguageModelV2Usage): Partial<Anthropic.Usage> {
    const { inputTokens: input, outputTokens: output } = isFlat(usage) ? fromFlat(usage) : usage;
    const output_tokens = output.total || estimateTokens(this.blocks.written);
    const [read, written] = [input.cacheRead ?? 0, input.cacheWrite ?? 0];
    if (!input.total) return { output_tokens };
    const input_tokens = Math.max(0, input.total - read - written);
    return { input_tokens, cache_read_input_tokens: read, cache_creation_input_tokens: written, output_tokens };
  }
}

const isFlat = (usage: Finish['usage'] | LanguageModelV2Usage): usage is LanguageModelV2Usage =>
  typeof usage.inputTokens !== 'object';

/** In version 2, some providers count reasoning only in the total. */
const fromFlat = ({ inputTokens = 0, outputTokens = 0, totalTokens = 0, cachedInputTokens }: LanguageModelV2Usage) => ({
  inputTokens: { total: inputTokens, cacheRead: cachedInputTokens, cacheWrite: 0 },
  outputTokens: { total: Math.max(outputTokens, totalTokens - inputTokens) },
});
