/** Anthropic's Message Batches API. No request here is retried by the SDK. */
import type Anthropic from '@anthropic-ai/sdk';
import type { ModelClient } from '../agent/models.js';
import { parseExactly } from '../common/json.js';
import type { BatchedResult } from '../log/pool.js';
import type { AgentSpec } from '../log/spec.js';
import { networkOptions } from './clients.js';
import type { ModelRequest } from './request.js';

const LIVE_ONLY_PARAMS = ['speed', 'fallbacks'];
/** The API's clock and this machine's may differ, and a large upload takes a while. */
const CREATION_MS = { before: 5 * 60_000, after: 15 * 60_000 };
export const MAX_CREATION_MS = 10 * 60_000;

/** A request that gets no byte for this long is made again. */
const STALL_MS = 20_000;

const countRequests = ({ request_counts: counts }: Anthropic.Messages.MessageBatch) =>
  Object.values(counts).reduce((sum: number, n: number) => sum + n);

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

export async function countTokens(
  client: ModelClient,
  { model, system, tools, messages }: ModelRequest,
): Promise<number> {
  const options = { timeout: STALL_MS, ...(await networkOptions(client as Anthropic)) };
  return (await (client as Anthropic).messages.countTokens({ model, system, tools, messages }, options)).input_tokens;
}

export class MessageBatches {
  readonly #client: Anthropic;

  constructor(
    client: ModelClient,
    private readonly signal: AbortSignal | undefined,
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

  /** When the newest was created, by the API's clock. */
  async findNewest(): Promise<string | undefined> {
    return (await this.#client.messages.batches.list({ limit: 1 }, await this.#options())).data[0]?.created_at;
  }

  /** Those of this size that were created at about that time, and later than `after`. They have no other mark. */
  async find(count: number, sentAt: number, after?: string): Promise<string[]> {
    const ids = [];
    for await (const batch of this.#client.messages.batches.list({ limit: 100 }, await this.#options())) {
      const age = sentAt - Date.parse(batch.created_at);
      if (Date.parse(batch.created_at) <= Date.parse(after ?? '') || age > CREATION_MS.before) break;
      if (countRequests(batch) === count && -age < CREATION_MS.after) ids.push(batch.id);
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

  /** All of its results, by request id. A download that stalls or ends early throws. */
  async download(id: string): Promise<Map<string, BatchedResult>> {
    const expected = countRequests(await this.#client.messages.batches.retrieve(id, undefined, await this.#options()));
    const path = `/v1/messages/batches/${encodeURIComponent(id)}/results`;
    const { body } = await this.#client.get(path, await this.#options({ accept: 'application/binary' })).asResponse();
    const results = new Map<string, BatchedResult>();
    // The SDK's own reader would round the long integers in a call's input.
    for await (const line of body ? splitLines(body) : []) {
      const { custom_id, result } = parseExactly(line) as Anthropic.Messages.MessageBatchIndividualResponse;
      results.set(custom_id, toResult(result));
    }
    if (results.size < expected) throw new Error(`The download ended after ${results.size} of ${expected} results.`);
    return results;
  }

  async delete(id: string): Promise<void> {
    await this.#client.messages.batches.delete(id, undefined, await this.#options());
  }

  async #options(more?: Record<string, string>): Promise<Anthropic.RequestOptions> {
    const headers = { ...(this.betas.length > 0 && { 'anthropic-beta': this.betas.join(',') }), ...more };
    return { maxRetries: 0, timeout: STALL_MS, signal: this.signal, headers, ...(await networkOptions(this.#client)) };
  }
}

function toResult(result: Anthropic.Messages.MessageBatchResult): BatchedResult {
  if (result.type === 'succeeded') return { message: result.message };
  if (result.type === 'errored') return { error: result.error.error };
  return { reason: NO_REPLY[result.type] ?? `The result is ${result.type}.` };
}

/** JSON may hold other line separators, such as U+2028, so only a line feed counts. */
async function* splitLines(body: ReadableStream<Uint8Array>): AsyncGenerator<string> {
  let rest = '';
  const stalled = new AbortController();
  const timer = setTimeout(() => stalled.abort(new Error('The download of the results has stalled.')), STALL_MS);
  using _timer = { [Symbol.dispose]: () => clearTimeout(timer) };
  for await (const text of body.pipeThrough(new TextDecoderStream(), { signal: stalled.signal })) {
    timer.refresh();
    const lines = text.split('\n');
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? '';
    yield* lines.filter((line) => line.trim());
  }
  if (rest.trim()) yield rest;
}
