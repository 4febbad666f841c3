/** The sums that a job keeps of its requests, under the names `AGENT SUM`. They travel with every request, so they are few. */
import type { Lifetime } from '../../log/route.js';
import type { Tally } from '../../log/tally.js';

/** Steps count from 0. This one and all later ones share their sums. */
export const LAST_COUNTED_STEP = 5;

export type Sum =
  // By step: replies, those that ended their run, and their output tokens.
  | `${'n' | 'end' | 'out'}${number}`
  // Tokens of the tools and the system prompt at first steps, and of the results that later steps added.
  | ('shared' | 'added')
  // Live replies, batched ones, and batched requests without a reply, each with the seconds that they took.
  | `${'live' | 'batched' | 'lost'}${'' | 'S'}`
  // The gaps after a live reply, after a batched one, and around an approval, each with their seconds.
  | `${'call' | 'queue' | 'ask'}${'' | 'S'}`
  // The gaps between steps, and those that a cache entry did not outlast.
  | `${'gap' | 'late'}${Lifetime}`
  // Batched requests that followed a cache write, and those that read it. Without a lifetime, the entry was surely there.
  | `${'due' | 'hit'}${'' | Lifetime}`
  // Replies that stated rate limits, and those limits in requests, and thousands of input and output tokens.
  | ('limits' | 'rpm' | 'ipm' | 'opm');

export type Sums = Partial<Record<Sum, number>>;
export type Seen = (sum: Sum) => number;

export const countedStep = (step: number): number => Math.min(step, LAST_COUNTED_STEP);

export const readSeen =
  (tally: Tally, agent: string): Seen =>
  (sum) =>
    tally[`${agent} ${sum}`] ?? 0;

export const toTally = (agent: string, sums: Sums): Tally =>
  Object.fromEntries(Object.entries(sums).flatMap(([sum, n]) => (n ? [[`${agent} ${sum}`, n]] : [])));

export const listAgents = (tally: Tally): string[] =>
  Object.keys(tally).flatMap((name) => (name.endsWith(' n0') ? name.slice(0, -' n0'.length) : []));

export const mean = (seen: Seen, sum: Sum, count: Sum): number | undefined =>
  seen(count) > 0 ? seen(sum) / seen(count) : undefined;

export function sumSteps(seen: Seen, sum: 'n' | 'end' | 'out'): number {
  let total = 0;
  for (let step = 0; step <= LAST_COUNTED_STEP; step++) total += seen(`${sum}${step}`);
  return total;
}
