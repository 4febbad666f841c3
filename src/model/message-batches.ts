/** Anthropic's Message Batches API. No request here is retried by the SDK. */
import type Anthropic from '@anthropic-ai/sdk';
import type { ModelClient } from '../agent/agent.js';
import { parseExactly } from '../common/json.js';
import type { BatchedResult } from '../log/pool.js';
import type { AgentSpec } from '../log/spec.js';
import { networkOptions } from './clients.js';
import type { ModelRequest } from './request.js';

const LIVE_ONLY_PARAMS = ['speed', 'fallbacks'];
/** The API's clock and this machine's may differ, and a large upload takes a while. */
const CREATION_MS = { before: 5 * 60_000, after: 15 * 60_000 };
export const MAX_CREATION_MS = 10 * 60_000;

const NO_REPLY = {
  canceled: 'The message batch was cancelled before it came to this request.',
  expired: 'The request expired in its message batch.',
};

/** The clients for Bedrock, Vertex and Foundry, and the OpenAI-style bridge, have no `batches`. */
export const takesBatches = (client: ModelClient, { params }: AgentSpec): boolean =>
  !!Reflect.get(client.messages, 'batches') && !LIVE_ONLY_PARAMS.some((name) => params[name]);

/** An errored result, with the fields that the SDK gives the error of a live request. */
export function toApiError({ type, message, ...fields }: Anthropic.ErrorObject): object {
  const { details } = fields as { details?: { error_code?: string } };
  return { type, message, apiMessage: message, details, errorCode: details?.error_code };
}

export class MessageBatches {
  readonly #client: Anthropic;

  constructor(
    client: ModelClient,
    private readonly signal: AbortSignal,
    private readonly betas: string[] = [],
  ) {
    this.#client = client as Anthropic;
  }

  /** This is not idempotent. After an error without a status, the message batch may exist all the same. */
  async create(requests: { id: string; request: ModelRequest & { betas?: unknown } }[]): Promise<string> {
    const body = requests.map(({ id, request: { betas: _betas, ...params } }) => ({ custom_id: id, params }));
    const options = { ...(await this.#options()), timeout: MAX_CREATION_MS };
    return (await this.#client.messages.batches.create({ requests: body }, options)).id;
  }

  /** Those of this size that were created at about that time. A message batch has no other mark. */
  async find(count: number, sentAt: number): Promise<string[]> {
    const ids = [];
    for await (const batch of this.#client.messages.batches.list({ limit: 100 }, await this.#options())) {
      const age = sentAt - Date.parse(batch.created_at);
      if (age > CREATION_MS.before) break;
      const size = Object.values(batch.request_counts).reduce((sum: number, n: number) => sum + n);
      if (size === count && -age < CREATION_MS.after) ids.push(batch.id);
    }
    return ids;
  }

  /** With `cancel`, the API is asked to end it. That takes a while, and what it has answered by then is billed. */
  async hasEnded(id: string, cancel: boolean): Promise<boolean> {
    const { batches } = this.#client.messages;
    const { processing_status: status } = await batches.retrieve(id, undefined, await this.#options());
    if (cancel && status === 'in_progress') await batches.cancel(id, undefined, await this.#options());
    return status === 'ended';
  }

  /** The SDK's own reader would round the long integers in a call's input. */
  async *results(id: string): AsyncGenerator<{ id: string; result: BatchedResult }> {
    const path = `/v1/messages/batches/${encodeURIComponent(id)}/results`;
    const { body } = await this.#client.get(path, await this.#options({ accept: 'application/binary' })).asResponse();
    if (!body) return;
    for await (const line of splitLines(body)) {
      const { custom_id, result } = parseExactly(line) as Anthropic.Messages.MessageBatchIndividualResponse;
      if (result.type === 'succeeded') yield { id: custom_id, result: { message: result.message } };
      else if (result.type === 'errored') yield { id: custom_id, result: { error: result.error.error } };
      else yield { id: custom_id, result: { reason: NO_REPLY[result.type] ?? `The result is ${result.type}.` } };
    }
  }

  async delete(id: string): Promise<void> {
    await this.#client.messages.batches.delete(id, undefined, await this.#options());
  }

  async #options(more?: Record<string, string>): Promise<Anthropic.RequestOptions> {
    const headers = { ...(this.betas.length > 0 && { 'anthropic-beta': this.betas.join(',') }), ...more };
    return { maxRetries: 0, signal: this.signal, headers, ...(await networkOptions(this.#client)) };
  }
}

/** JSON may hold other line separators, such as U+2028, so only a line feed counts. */
async function* splitLines(body: ReadableStream<Uint8Array>): AsyncGenerator<string> {
  let rest = '';
  for await (const text of body.pipeThrough(new TextDecoderStream())) {
    const lines = text.split('\n');
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? '';
    yield* lines.filter((line) => line.trim());
  }
  if (rest.trim()) yield rest;
}
