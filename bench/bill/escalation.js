// A table of documents whose rows start on a cheap model, and go to the dear one if `verify` refuses the answer.
import { findPrices } from '../../dist/log/prices.js';
import { simulate } from './job.js';
import { FIXED, routeFixed, routeOurs } from './routers.js';
import { DELAYS, drawRows, makeRandom, WORKLOADS } from './workloads.js';

const CHEAP = findPrices('claude-haiku-5-5').input / findPrices('claude-sonnet-5-6').input;
const REFUSAL_TOKENS = 50;

/** Gives the bill as a share of the dear model's, live and cached. Without a `delay`, every request is live. */
export function priceEscalation(failureRate, seed, delay) {
  const documents = WORKLOADS.find(({ name }) => name === 'documents');
  const job = { ...documents, rows: 600, hitRate: 0.6, delayS: DELAYS[delay], seed };
  const rows = drawRows(job, makeRandom(seed));
  const escalating = rows.map(({ prompt, steps: [step] }, index) => {
    const isRefused = Math.floor((index + 1) * failureRate) > Math.floor(index * failureRate);
    const first = { ...step, times: CHEAP, results: REFUSAL_TOKENS, isRefused };
    return { prompt, steps: isRefused ? [first, step] : [first] };
  });
  const priceAll = (table) => simulate(job, table, routeOurs(delay ? job : { ...job, deadlineS: 0 }));
  const dear = simulate(job, rows, routeFixed(job, FIXED.live)).usd;
  const ours = priceAll(escalating);
  return { share: ours.usd / dear, withoutEscalation: priceAll(rows).usd / dear, isInTime: ours.isInTime };
}

/** The failure rate at which the dear model alone, on the same route, costs no more. */
export function findBreakEven(seed, delay) {
  for (let percent = 50; percent < 100; percent++) {
    const { share, withoutEscalation } = priceEscalation(percent / 100, seed, delay);
    if (share >= withoutEscalation) return percent;
  }
  return 100;
}
