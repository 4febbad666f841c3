/** What a reply teaches about the job's later requests. */
import type { Reply } from '../../log/entries.js';
import type { ApiUsage } from '../../log/prices.js';
import type { LastRequest, CacheMarks } from '../../log/route.js';
import { getSpec, type RunState } from '../../log/state.js';
import type { Tally } from '../../log/tally.js';
import { countAsked, findEntry, LIFETIME_MS, LIFETIMES, measurePause, MIN_CACHED_TOKENS } from './hits.js';
import { countedStep, type Sums, toTally } from './seen.js';
import { hasAnswered, measureInput, measureShared } from './shape.js';

/** The clock alone is weak proof that an entry would have lasted, since the API may drop one early. */
const UNTESTED_WEIGHT = 0.25;
/** A read may fall short of the entry by this many tokens and still be a hit. */
const SLACK_TOKENS = 16;

/** The rate limits that the API's headers stated. */
export interface PerMinute {
  requests?: number;
  inputTokens?: number;
  outputTokens?: number;
}

interface Made {
  marks: CacheMarks;
  at: number;
  isBatched: boolean;
  endedAt: number;
  usage: ApiUsage;
  stop: Reply['stop'];
  limits?: PerMinute;
}

/** `state` is the run's before the reply. */
export function observe(state: RunState, made: Made): { request: LastRequest; seen: Tally } {
  const { marks, at, isBatched, endedAt, stop, limits } = made;
  const tokens = countTokens(state, made.usage);
  const asked = countAsked(state);
  const [step, route] = [countedStep(state.step), isBatched ? 'batched' : 'live'];
  const sums: Sums = {
    [`n${step}`]: 1,
    [`end${step}`]: Number(stop === 'answer' && !state.chat),
    [`out${step}`]: made.usage.output_tokens ?? 0,
    ...(state.step === 0 ? { shared: tokens.shared } : { added: tokens.added }),
    [route]: 1,
    [`${route}S`]: toSeconds(endedAt - at),
    ...timeGap(state, at, asked),
    ...judgeGap(state, made, tokens.read),
    ...(isBatched && judgeBatched(state, made, tokens)),
    ...(limits && countLimits(limits)),
  };
  const request: LastRequest = {
    marks,
    at,
    cached: tokens.cached,
    tokens: tokens.input + (made.usage.output_tokens ?? 0),
    ms: endedAt - at,
    ...(isBatched && { isBatched }),
    ...(asked > 0 && { asked }),
    ...(hasAnswered(state) && { hasAnswered: true }),
  };
  return { request, seen: toTally(getSpec(state).name, sums) };
}

/** A batched request came back cancelled, expired or errored. */
export const observeNoReply = (state: RunState, { at, endedAt }: { at: number; endedAt: number }): Tally =>
  toTally(getSpec(state).name, { lost: 1, lostS: toSeconds(endedAt - at) });

const toSeconds = (ms: number) => Math.max(0, Math.round(ms / 100) / 10);

function countTokens(state: RunState, usage: ApiUsage) {
  const read = usage.cache_read_input_tokens ?? 0;
  const cached = read + (usage.cache_creation_input_tokens ?? 0);
  const prefix = state.step === 0 ? measureShared(state) : 0;
  const estimate = measureInput(state, prefix);
  // With server tools the API reads the context once for each round, and reports the sum.
  const isSum = (usage.iterations?.length ?? 0) > 1 || Object.values(usage.server_tool_use ?? {}).some(Boolean);
  const input = isSum ? estimate : cached + (usage.input_tokens ?? 0);
  const before = state.context.compactable ? (state.lastRequest?.tokens ?? input) : input;
  return {
    input,
    read,
    cached: isSum ? Math.min(cached, state.lastRequest?.cached ?? 0) : cached,
    shared: Math.round(prefix * Math.min(2, input / (estimate || 1))),
    added: Math.max(0, input - before),
  };
}

function timeGap({ lastRequest: last, poolFailures, stop }: RunState, at: number, asked: number): Sums {
  if (!last || poolFailures > 0 || stop === 'answer') return {};
  const kind = asked > (last.asked ?? 0) ? 'ask' : last.isBatched ? 'queue' : 'call';
  return { [kind]: 1, [`${kind}S`]: toSeconds(at - last.at - last.ms) };
}

/** Whether the step's entry was read. Nothing if there was none, or if the request did not ask for it. */
function wasHit(state: RunState, { all, earlier }: CacheMarks, read: number): boolean | undefined {
  const entry = findEntry(state);
  return entry && (all ?? earlier) ? read >= entry.tokens - SLACK_TOKENS : undefined;
}

/** Which lifetimes outlasted the gap before this request, by the clock or, between live requests, by the usage. */
function judgeGap(state: RunState, { marks, at, isBatched }: Made, read: number): Sums {
  const pause = measurePause(state, at);
  if (pause === undefined) return {};
  const isHit = isBatched || state.lastRequest?.isBatched ? undefined : wasHit(state, marks, read);
  const tested = isHit === undefined ? undefined : findEntry(state)?.lifetime;
  const sums: Sums = {};
  for (const lifetime of LIFETIMES) {
    const isLate = pause > LIFETIME_MS[lifetime] || (isHit === false && (tested === '1h' || lifetime === '5m'));
    const isSure = isLate || tested === lifetime || pause > LIFETIME_MS['5m'];
    sums[`late${lifetime}`] = Number(isLate);
    sums[`gap${lifetime}`] = isSure ? 1 : UNTESTED_WEIGHT;
  }
  return sums;
}

function judgeBatched(state: RunState, { marks, endedAt }: Made, tokens: { read: number; cached: number }): Sums {
  const [entry, isHit] = [findEntry(state), wasHit(state, marks, tokens.read)];
  const isShared = marks.shared && tokens.cached > 0 && measureShared(state) >= 2 * MIN_CACHED_TOKENS;
  const isDue = isShared || (entry && isHit !== undefined && endedAt - entry.at < LIFETIME_MS[entry.lifetime]);
  return {
    ...(isDue && { due: 1, hit: Number(tokens.read > 0) }),
    ...(entry && isHit !== undefined && { [`due${entry.lifetime}`]: 1, [`hit${entry.lifetime}`]: Number(isHit) }),
  };
}

/** A limit that the API did not state counts as 0, which means none. */
function countLimits({ requests = 0, inputTokens = 0, outputTokens = 0 }: PerMinute): Sums {
  const isStated = requests + inputTokens + outputTokens > 0;
  return { limits: Number(isStated), rpm: requests, ipm: inputTokens / 1000, opm: outputTokens / 1000 };
}
