import type Anthropic from '@anthropic-ai/sdk';
import pTimeout from 'p-timeout';
import { explainRefusal, findFallback, findRule } from './abilities.js';
import { type Event, PING } from '../bridge/blocks.js';
import { type Ask, waitForFirst } from '../bridge/client.js';
import { ProviderError } from '../bridge/errors.js';
import { Reply } from './reply.js';
import { type Abilities, type ChatRequest, toChatRequest } from './request.js';
import { type Chunk, type Complete, complete } from './server.js';
import { ContextWindow } from './window.js';

const PING_EVERY_MS = 5000;
const ASSUMED: Abilities = { limit: true, limitField: 'max_tokens', images: true, pdfs: true };

/** What has been learned from a model's answers. It is kept in memory, so a new worker learns it again. */
interface Model {
  abilities: Abilities;
  window: ContextWindow;
}

/** Answers each request by asking a Chat Completions server. */
export function createBridge(url: URL, headers: Record<string, string>, contextTokens = 0): Ask {
  const models = new Map<string, Model>();
  return (params, signal) => {
    const model = models.get(params.model) ?? { abilities: ASSUMED, window: new ContextWindow(contextTokens) };
    models.set(params.model, model);
    return ask(params, model, (request) => complete(url, { headers, signal, body: JSON.stringify(request) }));
  };
}

async function ask(params: Anthropic.MessageCreateParams, model: Model, send: Complete): ReturnType<Ask> {
  let { abilities } = model;
  for (;;) {
    const request = toChatRequest(params, abilities);
    try {
      return translate(await waitForFirst(send(request), hasToken), request, model.window, send);
    } catch (error) {
      if (!(error instanceof ProviderError)) throw error;
      const rule = findRule(abilities, error);
      const change = rule ?? findFallback(abilities, request, error);
      if (!change) throw explainRefusal(abilities, error);
      model.abilities = { ...model.abilities, ...rule };
      abilities = { ...abilities, ...change };
    }
  }
}

function hasToken({ choices }: Chunk): unknown {
  const { content, refusal, reasoning, reasoning_content, tool_calls } = choices?.[0]?.delta ?? {};
  return content || refusal || reasoning || reasoning_content || tool_calls?.length;
}

async function* translate(chunks: AsyncIterable<Chunk>, request: ChatRequest, window: ContextWindow, send: Complete) {
  const reply = new Reply(request);
  yield reply.start();
  for await (const chunk of chunks) {
    const events = [...reply.read(chunk)];
    yield* events.length > 0 ? events : [PING];
  }
  yield* pingDuring(window.checkNotCut(request, reply.counts, send));
  yield* reply.end();
}

async function* pingDuring(work: Promise<void>): AsyncGenerator<Event> {
  while (await pTimeout(work, { milliseconds: PING_EVERY_MS, fallback: () => true })) yield PING;
}
