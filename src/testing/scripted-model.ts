import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text as readBody } from 'node:stream/consumers';
import { errorMessage } from '../common/errors.js';
import { checkArgument, checkOptions, is } from '../common/options.js';
import { countInput } from './deferred.js';
import { type BatchSettings, serveBatches } from './message-batches.js';
import type { MessagesRequest } from './request.js';
import { messageFor, sendError, sendJson, sendMessage } from './respond.js';
import { MAX_OUTPUT_TOKENS, problemWith } from './rules.js';
import { apiError, type ErrorReply, type MessageReply, type Script } from './script.js';

export interface ScriptedModelOptions {
  /** The context window. Default 1,000,000. */
  contextTokens?: number;
  /** Default: a free port. */
  port?: number;
  /** How many of the latest requests `requests` holds. Default: all. */
  keepRequests?: number;
  /** `false` skips every check but the prompt's length, for benchmarks. */
  strict?: boolean;
}

export interface ScriptedModel extends BatchSettings {
  /** The value for `ANTHROPIC_BASE_URL`. */
  readonly url: string;
  script: Script;
  /** The requests that reached the script. */
  requests: MessagesRequest[];
  /** How many requests reached the script, whether or not `requests` still holds them. */
  requestCount: number;
  /** The message of each 400 that the script did not ask for: a broken rule, or a throw in the script. */
  refusals: string[];
  /** Requests whose reply has neither ended nor been abandoned. */
  openStreams: number;
  /** Starts over with another script. */
  play(script: Script): void;
  close(): Promise<void>;
}

/** Serves the Messages API and its batches on loopback. It refuses what the real one would, and asks the script for the rest. */
export async function startScriptedModel(script: Script, options: ScriptedModelOptions = {}): Promise<ScriptedModel> {
  checkArgument('startScriptedModel()', 'the script', script, is.function);
  checkOptions('startScriptedModel()', options, {
    contextTokens: is.count,
    port: is.index,
    keepRequests: is.atLeast(0),
    strict: is.boolean,
  });
  const { contextTokens = 1_000_000, port = 0, keepRequests = Infinity, strict = true } = options;
  const server = createServer((incoming, response) => {
    route(incoming, response).catch((error: unknown) => {
      if (incoming.complete && !response.headersSent) sendError(response, blameScript(error));
      else response.destroy();
    });
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');

  const model: ScriptedModel = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    script,
    requests: [],
    requestCount: 0,
    refusals: [],
    openStreams: 0,
    batches: [],
    batchMs: 0,
    play: (next) =>
      void Object.assign(model, { script: next, requests: [], requestCount: 0, refusals: [], batches: [] }),
    close: () => new Promise((closed) => server.close(() => closed()).closeAllConnections()),
  };
  const serveBatch = serveBatches(model, answerInBatch);
  return model;

  async function route(incoming: IncomingMessage, response: ServerResponse) {
    const body = await readBody(incoming);
    const { pathname } = new URL(incoming.url ?? '/', model.url);
    const id = /^\/v1\/models\/(.+)/.exec(pathname)?.[1];
    if (id) sendJson(response, { type: 'model', id, max_input_tokens: contextTokens, max_tokens: MAX_OUTPUT_TOKENS });
    else if (pathname === '/v1/messages/count_tokens')
      sendJson(response, { input_tokens: countInput(JSON.parse(body) as MessagesRequest, body) });
    else if (pathname.startsWith('/v1/messages/batches')) serveBatch(incoming.method, pathname, body, response);
    else if (pathname === '/v1/messages') await answer(response, JSON.parse(body) as MessagesRequest, body);
    else sendError(response, apiError(404, 'not_found_error', `Nothing is served at ${pathname}`));
  }

  async function answer(response: ServerResponse, request: MessagesRequest, body: string) {
    const tokens = countInput(request, body);
    model.openStreams++;
    response.once('close', () => model.openStreams--);
    const reply = await askScript(request, tokens, false);
    return 'error' in reply ? sendError(response, reply) : sendMessage(response, request, reply, tokens);
  }

  async function answerInBatch(request: MessagesRequest) {
    const tokens = countInput(request);
    const reply = await askScript(request, tokens, true).catch(blameScript);
    if ('error' in reply) return reply;
    const { delayMs: _delay, fault: _fault, usage, ...fields } = reply;
    return { message: messageFor(request, { ...fields, usage: { service_tier: 'batch', ...usage } }, tokens) };
  }

  async function askScript(
    request: MessagesRequest,
    tokens: number,
    batched: boolean,
  ): Promise<MessageReply | ErrorReply> {
    const problem = strict && problemWith(request);
    if (problem) return refuse(problem);
    if (tokens > contextTokens) return refuse(`prompt is too long: ${tokens} tokens > ${contextTokens} maximum`);
    if (model.requests.push(request) > keepRequests) model.requests.shift();
    const reply = await model.script(request, model.requestCount++, { batched });
    return Array.isArray(reply) ? { content: reply } : reply;
  }

  function blameScript(error: unknown): ErrorReply {
    return refuse(`The script failed: ${errorMessage(error)}`);
  }

  function refuse(problem: string): ErrorReply {
    model.refusals.push(problem);
    return apiError(400, 'invalid_request_error', problem);
  }
}
