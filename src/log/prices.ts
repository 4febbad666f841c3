import type Anthropic from '@anthropic-ai/sdk';
import type { Prices } from './spec.js';

interface Listed extends Prices {
  /** Past this many input tokens, the whole request costs `times` as much. */
  long?: { above: number; times: number };
}

const DEAREST = { input: 10, output: 50, cacheRead: 1 };
const LISTED: Record<string, Listed> = {
  'opus-5-6': { input: 4, output: 20, cacheRead: 0.2 },
  'sonnet-5-6': { input: 2, output: 10, cacheRead: 0.1 },
  'fable-5-2': { input: 8, output: 40, cacheRead: 0.2 },
  'mythos-5-2': { input: 8, output: 40, cacheRead: 0.2 },
  'opus-5-5': { input: 4, output: 20, cacheRead: 0.2 },
  'sonnet-5-5': { input: 2, output: 10, cacheRead: 0.1 },
  'haiku-5-5': { input: 0.1, output: 0.5, cacheRead: 0.01, long: { above: 100_000, times: 5 } },
  'fable-5-1': { input: 10, output: 50, cacheRead: 0.25 },
  'opus-5': { input: 5, output: 25, cacheRead: 0.5 },
  'sonnet-5': { input: 2, output: 10, cacheRead: 0.2 },
  'fable-5': { input: 10, output: 50, cacheRead: 1 },
  'mythos-5': { input: 10, output: 50, cacheRead: 1 },
  'mythos-5-1': { input: 10, output: 50, cacheRead: 0.25 },
  'opus-4-8': { input: 5, output: 25, cacheRead: 0.5 },
  'opus-4-7': { input: 5, output: 25, cacheRead: 0.5 },
  'opus-4-6': { input: 5, output: 25, cacheRead: 0.5 },
  'opus-4-5': { input: 5, output: 25, cacheRead: 0.5 },
  'sonnet-4-6': { input: 3, output: 15, cacheRead: 0.3 },
  'haiku-4-5': { input: 1, output: 5, cacheRead: 0.1 },
};
const USD_PER_SEARCH = 0.01;
const FAST_TIMES = 2;
export const BATCH_TIMES = 0.5;
/** For inference that is kept to one region: `inference_geo`, or a regional endpoint of Bedrock or Vertex. */
const REGIONAL_TIMES = 1.1;

/** Also finds a model under its dated, Bedrock or Vertex name. */
export function findPrices(model: string): Listed | undefined {
  return LISTED[plainName(model) ?? ''];
}

const plainName = (model: string) => /claude-([a-z]+-\d(?:-\d(?!\d))?)/.exec(model)?.[1];

export function regionalPrices(prices: Prices): Prices {
  const { input, output, cacheRead = input / 10 } = prices;
  return {
    ...prices,
    input: input * REGIONAL_TIMES,
    output: output * REGIONAL_TIMES,
    cacheRead: cacheRead * REGIONAL_TIMES,
  };
}

/** `inputTokens` includes the cache's reads and writes. Zeros are left out of the log. */
export interface Spend {
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens?: number;
  cacheWriteTokens?: number;
  usd: number;
  /** What the same requests would have cost more, had they not gone in message batches. */
  savedUsd?: number;
}

export const NO_SPEND: Spend = Object.freeze({ inputTokens: 0, outputTokens: 0, usd: 0 });

type Tokens = Partial<Anthropic.Usage>;

/** What the API reports of a request. The beta API adds `iterations`. */
export interface ApiUsage extends Tokens {
  iterations?: (Tokens & { type: string; model?: string })[] | null;
}

/** What a request cost. A model without a price counts at the dearest known one, so that a budget still stops it. */
export function priceUsage(usage: ApiUsage, { model, prices }: { model: string; prices?: Prices }): Spend {
  // The top-level figures leave out compactions, advisors, and models that a fallback replaced.
  const passes = usage.iterations?.length ? usage.iterations : [{ ...usage, model }];
  const spend = passes
    .map((pass) =>
      pricePass(pass, pass.model && plainName(pass.model) !== plainName(model) ? findPrices(pass.model) : prices),
    )
    .reduce((sum, part) => addSpend(sum, part), NO_SPEND);
  const times = (usage.speed === 'fast' ? FAST_TIMES : 1) * (usage.inference_geo === 'us' ? REGIONAL_TIMES : 1);
  const searches = usage.server_tool_use?.web_search_requests ?? 0;
  const savedUsd = usage.service_tier === 'batch' ? spend.usd * times * (1 - BATCH_TIMES) : 0;
  return addSpend(NO_SPEND, { ...spend, usd: spend.usd * times - savedUsd + searches * USD_PER_SEARCH, savedUsd });
}

function pricePass(usage: Tokens, prices: Listed = DEAREST): Spend {
  const fresh = usage.input_tokens ?? 0;
  const read = usage.cache_read_input_tokens ?? 0;
  const written = usage.cache_creation_input_tokens ?? 0;
  const writtenForAnHour = usage.cache_creation?.ephemeral_1h_input_tokens ?? 0;
  const inputTokens = fresh + read + written;
  const outputTokens = usage.output_tokens ?? 0;
  const microUsd =
    fresh * prices.input +
    read * (prices.cacheRead ?? prices.input / 10) +
    (written - writtenForAnHour) * (prices.cacheWrite ?? prices.input * 1.25) +
    writtenForAnHour * prices.input * 2 +
    outputTokens * prices.output;
  const times = prices.long && inputTokens > prices.long.above ? prices.long.times : 1;
  return { inputTokens, outputTokens, cacheReadTokens: read, cacheWriteTokens: written, usd: (microUsd * times) / 1e6 };
}

/** `a` plus `b`, or with a `sign` of -1, less `b`. */
export function addSpend(a: Spend, b: Spend, sign: 1 | -1 = 1): Spend {
  const sum = (key: keyof Spend) => (a[key] ?? 0) + sign * (b[key] ?? 0);
  const round = (usd: number) => Math.round(usd * 1e9) / 1e9;
  return {
    inputTokens: sum('inputTokens'),
    outputTokens: sum('outputTokens'),
    ...(sum('cacheReadTokens') > 0 && { cacheReadTokens: sum('cacheReadTokens') }),
    ...(sum('cacheWriteTokens') > 0 && { cacheWriteTokens: sum('cacheWriteTokens') }),
    usd: round(sum('usd')),
    ...(round(sum('savedUsd')) > 0 && { savedUsd: round(sum('savedUsd')) }),
  };
}

export const dollars = (usd: number): string => `$${usd.toFixed(usd > 0 && usd < 0.1 ? 4 : 2)}`;
