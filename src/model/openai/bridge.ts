import type Anthropic from '@anthropic-ai/sdk';
import pTimeout from 'p-timeout';
import { findFallback, findRule } from './abilities.js';
import { ChatError, errorBody, errorResponse, isConnectionFailure, toChatError } from './errors.js';
import { type Event, Reply } from './reply.js';
import { type Abilities, type ChatRequest, toChatRequest } from './request.js';
import { type Chunk, type Complete, complete } from './server.js';
import { ContextWindow } from './window.js';

const PING = { type: 'ping' };
const PING_EVERY_MS = 5000;
const ASSUMED: Abilities = { limit: true, limitField: 'max_tokens', images: true, pdfs: true };

/** What has been learned from a model's answers. It is kept in memory, so a new worker learns it again. */
interface Model {
  abilities: Abilities;
  window: ContextWindow;
}

/** Makes a `fetch` for an Anthropic client, which answers each request by asking a Chat Completions server. */
export function createBridge(url: URL, headers: Record<string, string>, contextTokens = 0): typeof fetch {
  const models = new Map<string, Model>();
  return async (_, { body, signal } = {}) => {
    // Only the Models API is asked without a body. A run compacts at 3/4 of the window, which leaves 1/4 for a reply.
    if (typeof body !== 'string') {
      return Response.json({ max_input_tokens: contextTokens, max_tokens: Math.ceil(contextTokens / 4) });
    }
    try {
      const params = JSON.parse(body) as Anthropic.MessageCreateParams;
      const model = models.get(params.model) ?? { abilities: ASSUMED, window: new ContextWindow(contextTokens) };
      models.set(params.model, model);
      return await ask(params, model, (request) => complete(url, { headers, signal, body: JSON.stringify(request) }));
    } catch (error) {
      // The Anthropic SDK reports whatever is thrown here as a connection error, which a run retries.
      if (signal?.aborted || isConnectionFailure(error)) throw error;
      return errorResponse(toChatError(error));
    }
  };
}

async function ask(params: Anthropic.MessageCreateParams, model: Model, send: Complete): Promise<Response> {
  let { abilities } = model;
  for (;;) {
    const request = toChatRequest(params, abilities);
    try {
      const chunks = await waitForFirstToken(send(request));
      return eventStream(translate(chunks, request, model.window, send));
    } catch (error) {
      if (!(error instanceof ChatError)) throw error;
      const rule = findRule(abilities, error);
      const change = rule ?? findFallback(abilities, request, error);
      if (!change) throw error;
      model.abilities = { ...model.abilities, ...rule };
      abilities = { ...abilities, ...change };
    }
  }
}

/** Some servers answer 200 and then refuse in the stream. Waiting here also keeps a slow start from seeming a stall. */
async function waitForFirstToken(chunks: AsyncGenerator<Chunk>): Promise<AsyncIterable<Chunk>> {
  const first: Chunk[] = [];
  for (let next = await chunks.next(); !next.done; next = await chunks.next()) {
    first.push(next.value);
    const { content, refusal, reasoning, reasoning_content, tool_calls } = next.value.choices?.[0]?.delta ?? {};
    if (content || refusal || reasoning || reasoning_content || tool_calls?.length) break;
  }
  return (async function* () {
    yield* first;
    yield* chunks;
  })();
}

async function* translate(chunks: AsyncIterable<Chunk>, request: ChatRequest, window: ContextWindow, send: Complete) {
  const reply = new Reply(request);
  yield reply.start();
  for await (const chunk of chunks) {
    const events = [...reply.read(chunk)];
    // A ping shows that the stream is alive while a long call is held back.
    yield* events.length > 0 ? events : [PING];
  }
  yield* pingDuring(window.checkNotCut(request, reply.counts, send));
  yield* reply.end();
}

async function* pingDuring(work: Promise<void>): AsyncGenerator<Event> {
  while (await pTimeout(work, { milliseconds: PING_EVERY_MS, fallback: () => true })) yield PING;
}

function eventStream(events: AsyncIterable<Event>): Response {
  const encode = (event: Event) => Buffer.from(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
  async function* body() {
    try {
      for await (const event of events) yield encode(event);
    } catch (error) {
      yield encode(errorBody(toChatError(error)));
    }
  }
  return new Response(body(), { headers: { 'content-type': 'text/event-stream' } });
}
