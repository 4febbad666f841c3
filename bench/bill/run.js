// A simulation of what jobs with a deadline cost. It calls no API. See bench/README.md.
import { parseArgs } from 'node:util';
import { timeJobs } from './deadlines.js';
import { findBreakEven, priceEscalation } from './escalation.js';
import { simulate } from './job.js';
import { FIXED, GO_LIVE_AT, listRoutes, routeFixed, routeOurs } from './routers.js';
import { DELAYS, drawRows, HIT_RATES, makeRandom, SIZES, WORKLOADS } from './workloads.js';

/** For each workload's mean bill against the best route, and for the time in which no job may be late. */
const TARGET = { toBest: 1.15, timesLive: 1.5, escalated: 0.2 };
const FAILURE_RATE = 0.13;
const { values: options } = parseArgs({
  options: { seed: { type: 'string', default: '1' }, only: { type: 'string' }, all: { type: 'boolean' } },
});

function findBest(job, rows) {
  let best = Infinity;
  for (const route of listRoutes(job)) {
    for (const share of route.batched ? GO_LIVE_AT : [0]) {
      const router = routeFixed(job, { ...route, liveFrom: share * job.deadlineS * 1000 });
      const { usd, isInTime } = simulate(job, rows, router, best);
      if (!isInTime) continue;
      best = Math.min(best, usd);
      break;
    }
  }
  return best;
}

function measure(job, delay) {
  const rows = drawRows(job, makeRandom(job.seed));
  if (job.timesLive) job.deadlineS = (job.timesLive * simulate(job, rows, routeFixed(job, FIXED.live)).endedAt) / 1000;
  const ours = simulate(job, rows, routeOurs(job));
  const [live, batched, uncached] = Object.values(FIXED).map((route) => simulate(job, rows, routeFixed(job, route)));
  const toBest = ours.usd / findBest(job, rows);
  const ratios = { ours: ours.usd / live.usd, batched: batched.usd / live.usd, uncached: uncached.usd / live.usd };
  const isMissed = live.isInTime && !ours.isInTime;
  return { job, delay, ...ratios, toBest, isMissed, isBatchedLate: !batched.isInTime };
}

function span(cases, field) {
  const ends = [Math.min, Math.max].map((pick) => pick(...cases.map((each) => each[field])).toFixed(2));
  return [...new Set(ends)].join(' to ');
}

const count = (cases, field) => cases.filter((each) => each[field]).length;
const meanToBest = (cases) => cases.reduce((sum, { toBest }) => sum + toBest, 0) / cases.length;
const printRow = (...cells) => console.log(`| ${cells.join(' | ')} |`);

console.log(`A simulation, with seed ${options.seed}. Bills are multiples of the always-live bill.\n`);
const bills = ['longhaul', 'always batched (late)', 'no caching'];
printRow('workload', 'rows', ...bills, 'longhaul / best', 'its mean', 'deadlines missed');
printRow(...Array(8).fill('---'));
const all = [];
const misses = [];
for (const workload of WORKLOADS.filter(({ name }) => name.includes(options.only ?? ''))) {
  for (const rows of SIZES.map((times) => times * workload.rows)) {
    const cases = HIT_RATES.flatMap((hitRate) =>
      Object.entries(DELAYS).map(([delay, delayS]) =>
        measure({ ...workload, rows, hitRate, delayS, seed: Number(options.seed) }, delay),
      ),
    );
    const batched = `${span(cases, 'batched')} (${count(cases, 'isBatchedLate')})`;
    const [ours, uncached, toBest] = ['ours', 'uncached', 'toBest'].map((field) => span(cases, field));
    const [mean, missed] = [meanToBest(cases), count(cases, 'isMissed')];
    printRow(workload.name, rows, ours, batched, uncached, toBest, mean.toFixed(2), missed);
    if (mean > TARGET.toBest || missed > 0) misses.push(`${workload.name}, ${rows} rows`);
    all.push(...cases);
  }
}

console.log(options.all ? '\nAll cases:\n' : `\nThe cases above ${TARGET.toBest} of the best, or late:\n`);
for (const { job, delay, ours, toBest, isMissed } of all) {
  if (!options.all && toBest <= TARGET.toBest && !isMissed) continue;
  const bill = `${toBest.toFixed(2)} of the best, ${ours.toFixed(2)} of live${isMissed ? ', DEADLINE MISSED' : ''}`;
  console.log(`- ${job.name}, ${job.rows} rows, ${job.hitRate * 100}% hits, delay ${delay}: ${bill}`);
}

console.log('\nJobs with slow tools, by their time as a multiple of what live requests take:\n');
printRow('time', 'jobs', 'deadlines missed', 'latest end, as a share of the time');
printRow(...Array(4).fill('---'));
for (const timesLive of options.only ? [] : [1.25, 1.5, 2, 3]) {
  const ends = timeJobs(timesLive, Number(options.seed));
  const late = ends.filter((share) => share > 1).length;
  printRow(timesLive, ends.length, late, Math.max(...ends).toFixed(2));
  if (late > 0 && timesLive >= TARGET.timesLive) misses.push(`jobs with ${timesLive} times their live time`);
}

if ('escalation'.includes(options.only ?? '')) {
  console.log(
    `\n600 documents on Haiku 5.5, of which ${FAILURE_RATE * 100}% go on to Sonnet 5.6, against Sonnet live and cached:\n`,
  );
  printRow('message batches take', 'with escalation', 'Sonnet alone', 'escalation pays below');
  printRow(...Array(4).fill('---'));
  for (const delay of [...Object.keys(DELAYS), undefined]) {
    const { share, withoutEscalation, isInTime } = priceEscalation(FAILURE_RATE, Number(options.seed), delay);
    const breakEven = `${findBreakEven(Number(options.seed), delay)}% failures`;
    printRow(delay ?? '(no deadline)', share.toFixed(2), withoutEscalation.toFixed(2), breakEven);
    if (delay && (share > TARGET.escalated || !isInTime)) misses.push(`escalation, with a delay of ${delay}`);
  }
}

console.log(misses.length > 0 ? `\nThe target is missed for: ${misses.join('; ')}.` : '\nThe target is met.');
process.exitCode = misses.length > 0 ? 1 : 0;
