import type { ModelClient } from '../../agent/models.js';
import { UsageError } from '../../common/errors.js';
import { checkOptions, is } from '../../common/options.js';
import { createBridgedClient } from '../bridge/client.js';
import { createBridge } from './bridge.js';

export interface OpenAICompatibleOptions {
  /** What comes before `/chat/completions`, such as `http://localhost:11434/v1`. */
  baseURL: string;
  /** Never taken from the environment. Without it, no `Authorization` header is sent. */
  apiKey?: string;
  /** Further HTTP headers. */
  headers?: Record<string, string>;
  /** The model's context window as the server runs it. */
  contextTokens?: number;
}

/** A client for any server that speaks OpenAI's Chat Completions. */
export function openAICompatible(options: OpenAICompatibleOptions): ModelClient {
  checkOptions('openAICompatible()', options, {
    baseURL: is.required(is.url),
    apiKey: is.string,
    headers: is.recordOf(is.string),
    contextTokens: is.count,
  });
  const { baseURL, contextTokens } = options;
  const url = URL.parse(baseURL);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new UsageError('openAICompatible needs a baseURL with no password in it, such as http://localhost:11434/v1.');
  }
  url.pathname = url.pathname.replace(/\/*$/, '/chat/completions');
  return createBridgedClient(createBridge(url, headersFor(options), contextTokens), contextTokens);
}

function headersFor({ apiKey, headers }: OpenAICompatibleOptions): Record<string, string> {
  try {
    const all = new Headers({ 'content-type': 'application/json' });
    if (apiKey) all.set('authorization', `Bearer ${apiKey}`);
    for (const [name, value] of Object.entries(headers ?? {})) if (value !== undefined) all.set(name, value);
    return Object.fromEntries(all);
  } catch {
    // The original error would repeat the key.
    throw new UsageError('openAICompatible: apiKey and each of the headers must be one line of ASCII text.');
  }
}
