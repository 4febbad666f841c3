import pLimit from 'p-limit';
import { startLonghaul } from '../contenders/longhaul.js';
import { choosePeers } from '../contenders/peers.js';
import { newJob, newJobs } from '../harness/job.js';
import { takeTurns, timed, until } from '../harness/sampling.js';
import { atMost, figure, plainRow, ratioRow, beside, takeMedian, under } from '../harness/table.js';
import { awaitWorkers, startTemporal } from '../harness/temporal.js';
import { timeJobs } from '../harness/trial.js';

const LIMIT = { perMinute: 600, burst: 20 };
/** With the answer, that makes three requests. */
const PAGES = 2;

/** A batch that wants more requests than the model allows. */
export async function rateLimit(lab) {
  const size = { runs: lab.size(200, 20), concurrency: lab.size(100, 10) };
  const requests = size.runs * (PAGES + 1);
  const setUps = {
    [`${size.runs} runs, ${requests} requests, ${LIMIT.perMinute} allowed a minute`]: { workers: 1 },
    'that batch with two workers': { workers: 2 },
    'that batch with no rate-limit headers': { workers: 1, hasHeaders: false },
  };
  const peers = choosePeers(lab);
  const trials = [
    ...Object.entries(setUps).map(([name, setUp]) => [name, (inner) => runBatch(inner, size, setUp)]),
    ...peers.map(([name, start]) => [name, (inner) => runPeer(inner, size, start)]),
  ];
  // Each trial has new workers, since old ones would remember the limit.
  const apart = trials.map(([name, trial]) => [name, () => lab.runApart(trial)]);
  const results = await takeTurns(lab.repeats, Object.fromEntries(apart));

  const list = (name, field) => results[name].map((result) => result[field]);
  const time = (name) => takeMedian(list(name, 'seconds'), 's');
  const refusals = (name) => takeMedian(list(name, 'refusals'), 'for each accepted');
  // The bucket begins full, and the lone run takes its share.
  const least = figure((60 * (requests + PAGES + 1 - LIMIT.burst)) / LIMIT.perMinute, 's');
  const ownRows = (name) => [
    ratioRow(name, time(name), "the limit's own time", least, atMost(1.1)),
    plainRow('the same: requests refused', refusals(name), atMost(0.1)),
    plainRow('the same: a lone run beside it', takeMedian(list(name, 'loneSeconds'), 's'), under(4)),
  ];
  const [usual] = Object.keys(setUps);
  function peerRows([name]) {
    const failed = list(name, 'failed').reduce((sum, count) => sum + count);
    const label = failed > 0 ? `${name}, ${failed} of ${size.runs * lab.repeats} runs failed` : name;
    return [
      ratioRow('that batch with one worker', time(usual), label, time(name)),
      beside(plainRow('the same: requests refused', refusals(usual)), name, refusals(name)),
    ];
  }
  return [...Object.keys(setUps).flatMap(ownRows), ...peers.flatMap(peerRows)];
}

async function runBatch(lab, { runs, concurrency }, { workers, hasHeaders }) {
  const temporal = await startTemporal(lab);
  const [longhaul] = Array.from({ length: workers }, () => startLonghaul(lab, temporal));
  await awaitWorkers(temporal, workers);
  const batch = longhaul.inBatch(concurrency);

  async function runLone() {
    await until('a third of the batch', async () => (await lab.model.readTally()).accepted >= runs);
    return timeJobs(lab, longhaul.awaited, [newJob(PAGES)]);
  }
  return underLimit(lab, batch, { hasHeaders }, async () => {
    const [ms, loneMs] = await Promise.all([timeJobs(lab, batch, newJobs(runs, PAGES)), runLone()]);
    return { seconds: ms / 1000, loneSeconds: loneMs / 1000 };
  });
}

/** A peer has no batches, so the harness keeps that many runs going. A run may give up after its retries. */
async function runPeer(lab, { runs, concurrency }, start) {
  const peer = await start(lab, await startTemporal(lab));
  const jobs = newJobs(runs, PAGES);
  return underLimit(lab, peer, {}, async () => {
    const limit = pLimit(concurrency);
    const { value: ends, ms } = await timed(() => Promise.allSettled(jobs.map((job) => limit(() => peer.run([job])))));
    for (const [n, { value }] of ends.entries()) if (value) await lab.model.verify(jobs[n], value[0]);
    const failures = ends.filter(({ status }) => status === 'rejected');
    if (failures.length > 0) console.error(`A peer's run failed: ${failures[0].reason.message.split('\n')[0]}`);
    return { seconds: ms / 1000, failed: failures.length };
  });
}

/** Warms the contender up with no limit, and then does `work` under one. Adds the refusals to what `work` gives. */
async function underLimit(lab, contender, options, work) {
  await timeJobs(lab, contender, newJobs(10, PAGES));
  await lab.model.setLimit({ ...LIMIT, ...options });
  lab.defer(() => lab.model.setLimit(null));
  const result = await work();
  const { accepted, refused } = await lab.model.readTally();
  return { ...result, refusals: refused / accepted };
}
