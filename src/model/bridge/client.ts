/** An Anthropic client whose requests another provider answers, so that a run treats every back end alike. */
import Anthropic from '@anthropic-ai/sdk';
import type { ModelClient } from '../../agent/models.js';
import { MAX_TIMER_MS } from '../../common/deadline.js';
import { withoutDeferred } from '../deferred.js';
import { applyCorrection, type Event } from './blocks.js';
import { errorBody, errorResponse, isConnectionFailure, toProviderError } from './errors.js';

/** Gives the reply as the Messages API's events. It throws if the provider refuses the request. */
export type Ask = (params: Anthropic.MessageCreateParams, signal?: AbortSignal) => Promise<AsyncIterable<Event>>;

export function createBridgedClient(ask: Ask, contextTokens: number | undefined): ModelClient {
  const anthropic = new Anthropic({
    baseURL: 'http://bridge.invalid',
    // Without a key, the SDK would look for one in the environment.
    apiKey: 'unused',
    // The SDK's `timeout` cannot be turned off.
    timeout: MAX_TIMER_MS,
    streamIdleTimeout: null,
    fetch: async (_, { body, signal } = {}) => {
      // Only the Models API is asked without a body. A run compacts at 3/4 of the window, which leaves 1/4 for a reply.
      if (typeof body !== 'string')
        return Response.json({ max_input_tokens: contextTokens, max_tokens: Math.ceil(Number(contextTokens) / 4) });
      try {
        const params = withoutDeferred(JSON.parse(body) as Anthropic.MessageCreateParams);
        return toEventStream(await ask(params, signal ?? undefined));
      } catch (error) {
        // The Anthropic SDK reports whatever is thrown here as a connection error, which a run retries.
        if (signal?.aborted || isConnectionFailure(error)) throw error;
        return errorResponse(toProviderError(error));
      }
    },
  });
  const messages: ModelClient['messages'] = {
    stream: (params, options) => anthropic.messages.stream(params, options).on('streamEvent', applyCorrection),
  };
  return contextTokens ? { messages, models: anthropic.models } : { messages };
}

/** Some servers answer 200 and then refuse in the stream. Waiting here also keeps a slow start from seeming a stall. */
export async function waitForFirst<T>(pieces: AsyncGenerator<T>, isToken: (piece: T) => unknown) {
  const first: T[] = [];
  for (let next = await pieces.next(); !next.done; next = await pieces.next()) {
    first.push(next.value);
    if (isToken(next.value)) break;
  }
  return (async function* () {
    yield* first;
    yield* pieces;
  })();
}

function toEventStream(events: AsyncIterable<Event>): Response {
  const encode = (event: Event) => Buffer.from(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
  async function* body() {
    try {
      for await (const event of events) yield encode(event);
    } catch (error) {
      yield encode(errorBody(toProviderError(error)));
    }
  }
  return new Response(body(), { headers: { 'content-type': 'text/event-stream' } });
}
