// Jobs that need much of their time for tools, and have to find that out. Only their deadlines are judged.
import { simulate } from './job.js';
import { FIXED, routeFixed, routeOurs } from './routers.js';
import { DELAYS, drawRows, makeRandom, WORKLOADS } from './workloads.js';

const VARIANTS = {
  rows: [1, 10, 30, 100],
  steps: [
    [3, 3],
    [2, 8],
    [12, 12],
  ],
  callS: [60, 600],
  delayS: Object.values(DELAYS),
};

/** For each job, when it ends as a share of its time, which is `timesLive` times what live requests take. */
export function timeJobs(timesLive, seed) {
  const jobs = Object.entries(VARIANTS).reduce(
    (before, [name, values]) => before.flatMap((job) => values.map((value) => ({ ...job, [name]: value }))),
    [{ ...WORKLOADS.find(({ name }) => name === 'slow tools'), hitRate: 0.6, seed }],
  );
  return jobs.map((job) => {
    const rows = drawRows(job, makeRandom(seed));
    job.deadlineS = (timesLive * simulate(job, rows, routeFixed(job, FIXED.live)).endedAt) / 1000;
    return simulate(job, rows, routeOurs(job)).endedAt / 1000 / job.deadlineS;
  });
}
