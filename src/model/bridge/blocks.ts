/** Writes a reply as the Messages API's events. */
import { randomBytes, randomUUID } from 'node:crypto';
import type Anthropic from '@anthropic-ai/sdk';
import { UNPARSED_INPUT } from '../../agent/tool.js';
import { parseJson } from '../../common/json.js';

export type Event = { type: string } & Record<string, unknown>;

/** It shows that the stream is alive while a long call is held back. */
export const PING = { type: 'ping' };

/** The API has no event that changes a block. So a block's stop event may say what that turned out to be. */
export function applyCorrection(event: Anthropic.MessageStreamEvent, message: Anthropic.Message): void {
  if (event.type === 'content_block_stop' && 'block' in event)
    message.content[event.index] = event.block as Anthropic.ContentBlock;
}

export const isJsonObject = (json: string): boolean =>
  json.trimStart().startsWith('{') && parseJson(json) !== undefined;

// Mistral's chat template takes only ids of nine letters and digits.
const newId = () => randomBytes(5).toString('hex').slice(0, 9);

export class Blocks {
  /** Of the latest block. */
  index = -1;
  /** What the open block was opened as. */
  #open?: string;
  #written = '';
  readonly #callIds = new Set<string>();

  get hasCalls(): boolean {
    return this.#callIds.size > 0;
  }

  /** All text, thinking and inputs so far, to estimate their tokens by. */
  get written(): string {
    return this.#written;
  }

  start(model: string, input_tokens: number): Event {
    const identity = { id: `msg_${randomUUID()}`, type: 'message', role: 'assistant', model };
    const usage = { input_tokens, output_tokens: 0 };
    return { type: 'message_start', message: { ...identity, content: [], stop_reason: null, usage } };
  }

  /** Words go on in the open block if that has the same `key`. With a `signature`, they are thinking. */
  *write(key: string, words: string, signature?: string): Generator<Event> {
    if (this.#open !== key)
      yield* this.open(signature ? { type: 'thinking', thinking: '', signature } : { type: 'text', text: '' }, key);
    this.#written += words;
    const delta = signature ? { type: 'thinking_delta', thinking: words } : { type: 'text_delta', text: words };
    yield { type: 'content_block_delta', index: this.index, delta };
  }

  /** Gives the call an id that any back end takes, and a JSON object as input, kept as text so no number is rounded. */
  *writeCall({ id: given, name, json }: { id: string; name: string; json: string }): Generator<Event> {
    const id = /^[\w-]+$/.test(given) && !this.#callIds.has(given) ? given : newId();
    this.#callIds.add(id);
    this.#written += name + json;
    yield* this.open({ type: 'tool_use', id, name: name.replace(/[^\w-]/g, '_').slice(0, 64) || 'unnamed', input: {} });
    const partial_json = isJsonObject(json) ? json : JSON.stringify(json.trim() ? { [UNPARSED_INPUT]: json } : {});
    yield { type: 'content_block_delta', index: this.index, delta: { type: 'input_json_delta', partial_json } };
  }

  *open(block: Event, key = block.type): Generator<Event> {
    yield* this.close();
    this.#open = key;
    yield { type: 'content_block_start', index: ++this.index, content_block: block };
  }

  *close(block?: Event): Generator<Event> {
    if (this.#open) yield { type: 'content_block_stop', index: this.index, block };
    this.#open = undefined;
  }

  *end(stop_reason: string, usage: Partial<Anthropic.Usage>): Generator<Event> {
    yield* this.close();
    yield { type: 'message_delta', delta: { stop_reason, stop_sequence: null }, usage };
    yield { type: 'message_stop' };
  }
}
