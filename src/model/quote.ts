/** The most that a request in a message batch can cost. A budget holds that much while it is out. */
import type { ModelClient } from '../agent/models.js';
import { compactionThreshold } from '../log/context.js';
import type { Quote } from '../log/pool.js';
import { type ApiUsage, priceUsage } from '../log/prices.js';
import { getSpec, type RunState } from '../log/state.js';
import { listRead } from './deferred.js';
import { countTokens } from './message-batches.js';
import type { ModelRequest } from './request.js';

const TOKENS_PER_IMAGE = 5000;
/** The API adds instructions of its own for tools and formats. */
const ADDED_TOKENS = 1000;
/** A reply that a lower limit has cut off gets this many times as much. */
const GROWTH = 8;

export async function quoteRequest(request: ModelRequest, state: RunState, client: ModelClient): Promise<Quote> {
  const spec = getSpec(state);
  const media = { image: 0, document: 0 };
  const read = { ...request, tools: request.tools && listRead(request) };
  const text = JSON.stringify(read, (_key, value: { type?: unknown; source?: unknown } | null) => {
    const type = value?.source && value.type;
    if (type !== 'image' && type !== 'document') return value;
    media[type]++;
    return undefined;
  });
  // No token is shorter than a byte. Only the API can tell what a document comes to.
  const bound =
    media.document > 0
      ? await countTokens(client, request).catch(() => Infinity)
      : Buffer.byteLength(text) + media.image * TOKENS_PER_IMAGE;
  // What a server tool reads is billed as input, and nothing bounds it.
  const found = spec.tools.some((tool) => !('input_schema' in tool)) ? compactionThreshold(spec) : 0;
  const tokens = Math.min(bound + ADDED_TOKENS, spec.limits.context) + found;
  const price = (output: number) =>
    priceUsage(
      {
        cache_creation_input_tokens: tokens,
        cache_creation: {
          ephemeral_5m_input_tokens: 0,
          ephemeral_1h_input_tokens: text.includes('"ttl":"1h"') ? tokens : 0,
        },
        output_tokens: output,
        service_tier: 'batch',
        inference_geo: request.inference_geo,
      } satisfies ApiUsage,
      spec,
    ).usd;
  // The API refuses a limit that leaves no room after the thinking.
  const thinking = request.thinking?.type === 'enabled' ? 2 * request.thinking.budget_tokens : 0;
  const least = Math.max(thinking, GROWTH * (state.cutAt ?? 0));
  return { inputUsd: price(0), tokenUsd: (price(1e6) - price(0)) / 1e6, least, most: request.max_tokens };
}
