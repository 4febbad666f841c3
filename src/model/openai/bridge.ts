import type Anthropic from '@anthropic-ai/sdk';
import { concede, findRule } from './abilities.js';
import { ChatError, errorBody, errorResponse, isConnectionFailure, toChatError } from './errors.js';
import { type Event, Reply } from './reply.js';
import { type Abilities, type ChatRequest, toChatRequest } from './request.js';
import { type Chunk, type Complete, complete, type Server } from './server.js';
import { ContextWindow } from './window.js';

const PING = { type: 'ping' };
const PING_EVERY_MS = 5000;
const ASSUMED: Abilities = { limit: true, limitField: 'max_tokens', images: true, pdfs: true };

/** What a model's answers have shown of it. A new worker finds it out again. */
interface Model {
  abilities: Abilities;
  window: ContextWindow;
}

/** Answers an Anthropic client's HTTP requests by asking a Chat Completions server. */
export class ChatBridge {
  readonly #models = new Map<string, Model>();

  constructor(
    private readonly server: Server,
    private readonly contextTokens = 0,
  ) {}

  async answer({ body, signal }: RequestInit = {}): Promise<Response> {
    if (typeof body !== 'string') return this.#describeModel();
    try {
      const params = JSON.parse(body) as Anthropic.MessageCreateParams;
      return await ask(params, this.#model(params.model), (request) => complete(this.server, request, signal));
    } catch (error) {
      // The Anthropic SDK reports whatever is thrown here as a connection error, which a run retries.
      if (signal?.aborted || isConnectionFailure(error)) throw error;
      return errorResponse(toChatError(error));
    }
  }

  /** A run compacts at three quarters of the window, which leaves one quarter for a reply. */
  #describeModel(): Response {
    return Response.json({ max_input_tokens: this.contextTokens, max_tokens: Math.ceil(this.contextTokens / 4) });
  }

  #model(name: string): Model {
    const model = this.#models.get(name) ?? { abilities: ASSUMED, window: new ContextWindow(this.contextTokens) };
    this.#models.set(name, model);
    return model;
  }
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
      const change = rule ?? concede(abilities, request, error);
      if (!change) throw error;
      model.abilities = { ...model.abilities, ...rule };
      abilities = { ...abilities, ...change };
    }
  }
}

/** Some servers answer 200 and then refuse in the stream. The wait for a first token is also no idle stream. */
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
  const pause = () => new Promise((resolve) => setTimeout(resolve, PING_EVERY_MS, PING).unref());
  while (await Promise.race([work, pause()])) yield PING;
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
