import type Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';
import { UsageError } from '../core/errors.js';
import { errorBody, errorResponse, isOverflow } from './errors.js';
import { type Chunk, eventsOf } from './reply.js';
import { type Abilities, type ChatRequest, toChatRequest } from './request.js';

/** Answers an Anthropic client's HTTP requests by asking a Chat Completions server. */
export class ChatBridge {
  #limitField: Abilities['limitField'] = 'max_tokens';

  constructor(
    private readonly openai: OpenAI,
    private readonly contextTokens = 0,
  ) {}

  async answer({ body, signal }: RequestInit = {}): Promise<Response> {
    if (typeof body !== 'string') return this.#describeModel();
    const abilities = { limitField: this.#limitField, images: true, pdfs: true };
    return this.#complete(JSON.parse(body) as Anthropic.MessageCreateParams, abilities, signal);
  }

  /** A run compacts at three quarters of the window, which leaves one quarter for a reply. */
  #describeModel(): Response {
    return Response.json({ max_input_tokens: this.contextTokens, max_tokens: Math.ceil(this.contextTokens / 4) });
  }

  async #complete(
    params: Anthropic.MessageCreateParams,
    abilities: Abilities,
    signal?: AbortSignal | null,
  ): Promise<Response> {
    let request: ChatRequest | undefined;
    try {
      request = toChatRequest(params, abilities);
      const chunks = await started(await this.openai.chat.completions.create(request, { signal }));
      if (abilities.limitField) this.#limitField = abilities.limitField;
      return eventStream(eventsOf(chunks, request));
    } catch (error) {
      if (error instanceof UsageError) return errorResponse({ status: 400, message: error.message });
      if (!request || !(error instanceof OpenAI.APIError) || !(error.status || error.error)) throw error;
      const fewer = concede(abilities, request, error);
      return fewer ? this.#complete(params, fewer, signal) : errorResponse(error);
    }
  }
}

/** What to do without, so that this refusal does not end the run. Servers have no way to say so beforehand. */
function concede(
  abilities: Abilities,
  request: ChatRequest,
  error: InstanceType<typeof OpenAI.APIError>,
): Abilities | undefined {
  const { status = 500, message } = error;
  const isRefusal = [400, 413, 415, 422].includes(status);
  if (isRefusal && abilities.limitField === 'max_tokens' && /use 'max_completion_tokens'/i.test(message)) {
    return { ...abilities, limitField: 'max_completion_tokens' };
  }
  // Some servers count the limit against the window. Their own limit is then lower than ours, so it is safe to use.
  const limitTooHigh =
    isOverflow(error) || (isRefusal && /max_\w*tokens\b.*(too large|at most|less than|range)/is.test(message));
  if (limitTooHigh) return abilities.limitField && { ...abilities, limitField: undefined };

  if (!isRefusal && !/image|vision|multi-?modal/i.test(message)) return undefined;
  const parts = request.messages.flatMap<{ type: string }>(({ content }) => (Array.isArray(content) ? content : []));
  if (parts.some(({ type }) => type === 'file')) return { ...abilities, pdfs: false };
  return parts.some(({ type }) => type === 'image_url') ? { ...abilities, images: false } : undefined;
}

/** Waits for the first chunk, because some servers answer 200 and then refuse the request in the stream. */
async function started(stream: AsyncIterable<Chunk>): Promise<AsyncIterable<Chunk>> {
  const iterator = stream[Symbol.asyncIterator]();
  const first = await iterator.next();
  return (async function* () {
    if (!first.done) yield first.value;
    yield* { [Symbol.asyncIterator]: () => iterator };
  })();
}

function eventStream(events: AsyncIterable<{ type: string }>): Response {
  const encode = (event: { type: string }) => Buffer.from(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
  async function* body() {
    try {
      for await (const event of events) yield encode(event);
    } catch (error) {
      yield encode(errorBody(500, error));
    }
  }
  return new Response(body(), { headers: { 'content-type': 'text/event-stream' } });
}
