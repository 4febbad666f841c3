import Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';
import type { ModelClient } from '../agents/agent.js';
import { UsageError } from '../core/errors.js';
import { ChatBridge } from './bridge.js';

export interface OpenAICompatibleOptions {
  /** What comes before `/chat/completions`, such as `http://localhost:11434/v1`. */
  baseURL: string;
  /** Never taken from the environment. Without it, no `Authorization` header is sent. */
  apiKey?: string;
  headers?: Record<string, string>;
  /** The model's context window as the server runs it. Set it for a server that cuts long prompts silently. */
  contextTokens?: number;
}

// Both SDKs look in the environment for whatever they are not given.
const NO_KEY = 'unused';

/** A client for any server that speaks OpenAI's Chat Completions. */
export function openAICompatible(options: OpenAICompatibleOptions): ModelClient {
  const { baseURL, contextTokens } = options;
  const url = URL.parse(baseURL);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new UsageError('openAICompatible needs a baseURL with no password in it, such as http://localhost:11434/v1.');
  }
  if (contextTokens !== undefined && !(Number.isInteger(contextTokens) && contextTokens > 0)) {
    throw new UsageError('openAICompatible: contextTokens must be a whole number above 0.');
  }
  const headers = headersFor(options);
  const openai = new OpenAI({
    baseURL,
    apiKey: NO_KEY,
    maxRetries: 0,
    // Only these headers go out, whatever the OPENAI_* variables hold for another host.
    fetch: (address, init) => fetch(address, { ...init, headers }),
  });
  const bridge = new ChatBridge(openai, contextTokens);
  const { messages, models } = new Anthropic({ baseURL, apiKey: NO_KEY, fetch: (_, init) => bridge.answer(init) });
  return contextTokens ? { messages, models } : { messages };
}

function headersFor({ apiKey, headers }: OpenAICompatibleOptions): Headers {
  try {
    const all = new Headers({
      'content-type': 'application/json',
      ...(apiKey && { authorization: `Bearer ${apiKey}` }),
    });
    for (const [name, value] of Object.entries(headers ?? {})) all.set(name, value);
    return all;
  } catch {
    // The original error would repeat the key.
    throw new UsageError('openAICompatible: apiKey and each of the headers must be one line of ASCII text.');
  }
}
