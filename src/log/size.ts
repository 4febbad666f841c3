import type { ResultContent } from './content.js';

/** On the safe side for prose and code. Each reply replaces the estimate with the API's own count. */
export const CHARS_PER_TOKEN = 3;
const TOKENS_PER_MEDIUM = 1600;

/** A result this small is never shortened. */
export const ALWAYS_WHOLE_BYTES = 8192;

export interface Size {
  tokens: number;
  bytes: number;
}

export function measure(content: ResultContent): Size {
  if (typeof content === 'string')
    return { tokens: Math.ceil(content.length / CHARS_PER_TOKEN), bytes: content.length };
  const sizes = content.map((block) => {
    if (block.type === 'text') return measure(block.text);
    if (block.source.type === 'text') return measure(String(block.source.data));
    return { tokens: TOKENS_PER_MEDIUM, bytes: 'data' in block.source ? String(block.source.data).length : 0 };
  });
  return sizes.reduce(addSize, { tokens: 0, bytes: 0 });
}

export const addSize = (a: Size, b: Size): Size => ({ tokens: a.tokens + b.tokens, bytes: a.bytes + b.bytes });

export type PayloadLimits = ReturnType<typeof payloadLimits>;

/** In bytes, by whether large payloads have external storage. Temporal itself takes 2 MiB in a payload. */
export const payloadLimits = (hasStorage: boolean) =>
  hasStorage
    ? { prompt: 8e6, reply: 8e6, media: 10 * 2 ** 20, whole: 64e6 }
    : { prompt: 800e3, reply: 800e3, media: 1e6, whole: 1e6 };
