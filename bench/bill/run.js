// A simulation of what jobs with a deadline cost. It calls no API. See docs/benchmarks.md.
import { parseArgs } from 'node:util';
import { timeJobs } from './deadlines.js';
import { simulate } from './job.js';
import { FIXED, GO_LIVE_AT, listRoutes, routeFixed, routeOurs } from './routers.js';
import { DELAYS, drawRows, HIT_RATES, makeRandom, SIZES, WORKLOADS } from './workloads.js';

const TARGET = 1.1;
const { values: options } = parseArgs({
  options: { seed: { type: 'string', default: '1' }, only: { type: 'string' }, all: { type: 'boolean' } },
});

function findBest(job, rows, keepsRules) {
  let best = Infinity;
  for (const route of listRoutes(job)) {
    for (const share of route.batched ? GO_LIVE_AT : [0]) {
      const router = routeFixed(job, { ...route, keepsRules, liveFrom: share * job.deadlineS * 1000 });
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
  const [toBest, toAllowed] = [false, true].map((keepsRules) => ours.usd / findBest(job, rows, keepsRules));
  const ratios = { ours: ours.usd / live.usd, batched: batched.usd / live.usd, uncached: uncached.usd / live.usd };
  const isMissed = live.isInTime && !ours.isInTime;
  return { job, delay, ...ratios, toBest, toAllowed, isMissed, isBatchedLate: !batched.isInTime };
}

function span(cases, field) {
  const ends = [Math.min, Math.max].map((pick) => pick(...cases.map((each) => each[field])).toFixed(2));
  return [...new Set(ends)].join(' to ');
}

const count = (cases, field) => cases.filter((each) => each[field]).length;
const listOver = (cases, field) => cases.filter((each) => each[field] > TARGET || each.isMissed);
const printRow = (...cells) => console.log(`| ${cells.join(' | ')} |`);

console.log(`A simulation, with seed ${options.seed}. Bills are multiples of the always-live bill.\n`);
const bills = ['longhaul', 'always batched (late)', 'no caching'];
printRow('workload', 'rows', ...bills, 'longhaul / best', 'longhaul / best allowed', 'deadlines missed');
printRow(...Array(8).fill('---'));
const all = [];
for (const workload of WORKLOADS.filter(({ name }) => name.includes(options.only ?? ''))) {
  for (const rows of SIZES.map((times) => times * workload.rows)) {
    const cases = HIT_RATES.flatMap((hitRate) =>
      Object.entries(DELAYS).map(([delay, delayS]) =>
        measure({ ...workload, rows, hitRate, delayS, seed: Number(options.seed) }, delay),
      ),
    );
    const batched = `${span(cases, 'batched')} (${count(cases, 'isBatchedLate')})`;
    const [ours, uncached, ...toBests] = ['ours', 'uncached', 'toBest', 'toAllowed'].map((field) => span(cases, field));
    printRow(workload.name, rows, ours, batched, uncached, ...toBests, count(cases, 'isMissed'));
    all.push(...cases);
  }
}

const [over, overAllowed] = ['toBest', 'toAllowed'].map((field) => listOver(all, field));
console.log(`\n${all.length - over.length} of ${all.length} cases are within ${TARGET} of the best, and in time.`);
console.log(`${all.length - overAllowed.length} are within ${TARGET} of the best allowed, and in time.`);
for (const { job, delay, ours, toBest, toAllowed, isMissed } of options.all
  ? all
  : new Set([...over, ...overAllowed])) {
  const toBests = `${toBest.toFixed(2)} of the best, ${toAllowed.toFixed(2)} of the best allowed`;
  const bill = `${toBests}, ${ours.toFixed(2)} of live${isMissed ? ', DEADLINE MISSED' : ''}`;
  console.log(`- ${job.name}, ${job.rows} rows, ${job.hitRate * 100}% hits, delay ${delay}: ${bill}`);
}

console.log('\nJobs with slow tools, by their time as a multiple of what live requests take:\n');
printRow('time', 'jobs', 'deadlines missed', 'latest end, as a share of the time');
printRow(...Array(4).fill('---'));
const lateJobs = (options.only ? [] : [1.25, 1.5, 2, 3]).flatMap((timesLive) => {
  const ends = timeJobs(timesLive, Number(options.seed));
  const late = ends.filter((share) => share > 1);
  printRow(timesLive, ends.length, late.length, Math.max(...ends).toFixed(2));
  return late;
});
process.exitCode = over.length + lateJobs.length > 0 ? 1 : 0;
