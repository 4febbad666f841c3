// Sends requests to a Chat Completions server. Timeouts and retries are left to the caller.
import { Stream } from '@anthropic-ai/sdk/core/streaming';
import type OpenAI from 'openai';
import { fetch, type RequestInit } from 'undici';
import { STRING_OR_NUMBER } from '../../common/json.js';
import { networkDispatcher } from '../../settings/network.js';
import type { CallDelta } from './calls.js';
import { ProviderError, readError } from '../bridge/errors.js';
import type { ChatRequest } from './request.js';

interface Delta extends Partial<Record<'content' | 'refusal' | 'reasoning_content' | 'reasoning', unknown>> {
  tool_calls?: CallDelta[] | null;
}

export interface Chunk {
  choices?: { delta?: Delta; finish_reason?: string | null }[] | null;
  usage?: Partial<OpenAI.CompletionUsage> | null;
  system_fingerprint?: string | null;
  error?: unknown;
}

export type Complete = (request: ChatRequest) => AsyncGenerator<Chunk>;

export async function* complete(url: URL, init: RequestInit): AsyncGenerator<Chunk> {
  const dispatcher = await networkDispatcher();
  const response = await fetch(url, { ...init, method: 'POST', dispatcher });
  if (!response.ok) throw readError((await response.text()) || response.statusText, response.status, response.headers);
  let isEmpty = true;
  for await (const { data } of response.body ? Stream.rawEvents(response as Response) : []) {
    if (data.startsWith('[DONE]')) return;
    if (!data) continue;
    const chunk = parseChunk(data);
    if (chunk.error) throw readError(data);
    isEmpty = false;
    yield chunk;
  }
  const type = response.headers.get('content-type') ?? 'no content type';
  if (isEmpty && !type.includes('event-stream')) {
    const answered = `${url.origin}${url.pathname} answered with ${type}, not a stream of events.`;
    throw new ProviderError(`${answered} Check baseURL, and that the server can stream.`, 400);
  }
}

/** Some servers send a call's arguments as an object. They become text, with every digit of their numbers. */
function parseChunk(data: string): Chunk {
  const chunk = JSON.parse(data) as Chunk;
  for (const [position, call] of chunk.choices?.[0]?.delta?.tool_calls?.entries() ?? []) {
    if (!call.function?.arguments || typeof call.function.arguments === 'string') continue;
    const mark = crypto.randomUUID();
    const quoted = data.replace(STRING_OR_NUMBER, (token) => (token.startsWith('"') ? token : `"${mark}${token}"`));
    const exact = (JSON.parse(quoted) as Chunk).choices?.[0]?.delta?.tool_calls?.[position]?.function?.arguments;
    call.function.arguments = JSON.stringify(exact).replace(new RegExp(`"${mark}(.*?)"`, 'g'), '$1');
  }
  return chunk;
}
