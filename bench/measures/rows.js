import assert from 'node:assert/strict';
import { startFloor } from '../contenders/floor.js';
import { startLonghaul } from '../contenders/longhaul.js';
import { newJobs } from '../harness/job.js';
import { takeTurns } from '../harness/sampling.js';
import { atMost, count, ratioRow, takeMedian } from '../harness/table.js';
import { startTemporal } from '../harness/temporal.js';
import { timeJobs } from '../harness/trial.js';

const CONCURRENCY = 50;
/** The first few rows of a job with a deadline may go live, to show how long a run is. */
const LEAST_BATCHED_SHARE = 0.9;

/** A batch's rows of one request, beside as many workflows with one empty activity. */
export async function rows(lab) {
  const temporal = await startTemporal(lab);
  const { inBatch } = startLonghaul(lab, temporal);
  const floor = await startFloor(lab, temporal);
  const contenders = {
    floor: floor.rows(CONCURRENCY),
    live: inBatch(CONCURRENCY),
    batched: inBatch(CONCURRENCY, { deadline: '8h' }),
  };

  const trial = (name, size) => async () => {
    const jobs = newJobs(size, 0);
    const ms = await timeJobs(lab, contenders[name], jobs);
    if (name === 'batched') await checkBatched(lab, jobs);
    return ms / size;
  };
  async function time(size, repeats) {
    const names = Object.keys(contenders);
    const results = await takeTurns(repeats, Object.fromEntries(names.map((name) => [name, trial(name, size)])));
    return Object.fromEntries(names.map((name) => [name, takeMedian(results[name], 'ms')]));
  }
  const sizes = { few: lab.size(1000, CONCURRENCY), many: lab.size(10_000, 2 * CONCURRENCY) };
  await time(CONCURRENCY, 1);
  const [few, many] = [await time(sizes.few, lab.repeats), await time(sizes.many, 1)];

  const ofFew = `of ${count(sizes.few)}`;
  return [
    ratioRow(`time for a row, ${ofFew} live`, few.live, 'floor', few.floor, atMost(1.25)),
    ratioRow('the same through message batches', few.batched, 'floor', few.floor, atMost(2)),
    ratioRow(`time for a row, of ${count(sizes.many)} live`, many.live, 'floor', many.floor),
    ratioRow('the same', many.live, ofFew, few.live, atMost(1.2)),
    ratioRow('the same through message batches', many.batched, 'floor', many.floor),
    ratioRow('the same', many.batched, ofFew, few.batched, atMost(1.2)),
  ];
}

async function checkBatched(lab, jobs) {
  const requests = await Promise.all(jobs.map((job) => lab.model.findLatest(job)));
  const batched = requests.filter(({ isBatched }) => isBatched).length;
  assert(batched >= LEAST_BATCHED_SHARE * jobs.length, `Only ${batched} of ${jobs.length} rows were batched.`);
}
