import assert from 'node:assert/strict';
import { createHandler } from '../../dist/web/index.js';
import { startLonghaul } from '../contenders/longhaul.js';
import { newJobs } from '../harness/job.js';
import { takeTurns, timed } from '../harness/sampling.js';
import { atMost, ratioRow, takeMedian } from '../harness/table.js';
import { startTemporal } from '../harness/temporal.js';

/** What open streams of events cost the runs that they follow. */
export async function http(lab) {
  const streams = lab.size(200);
  const temporal = await startTemporal(lab);
  const longhaul = startLonghaul(lab, temporal);
  const handler = createHandler({ client: temporal.client, authorize: () => ({ labels: {} }) });
  const follow = async ({ id }) => (await handler(new Request(`http://localhost/runs/${id}/events`))).text();

  /** Gives the seconds until the last answer. The streams are checked after that. */
  const trial = (runs, steps, replyMs, streamsEach) => async () => {
    const jobs = newJobs(runs, steps, { replyMs });
    const bodies = [];
    async function work(job) {
      await longhaul.start('idempotent', job);
      bodies.push(...Array.from({ length: streamsEach }, () => follow(job)));
      return longhaul.awaitAnswer(job);
    }
    const { value: answers, ms } = await timed(() => Promise.all(jobs.map(work)));
    for (const [n, job] of jobs.entries()) await lab.model.verify(job, answers[n]);
    for (const body of await Promise.all(bodies))
      assert(body.split('"type":"step"').length === steps + 2, 'A stream lacked a step, or had one twice.');
    return ms / 1000;
  };

  async function row(measure, ...job) {
    const [runs] = job;
    const trials = { open: trial(...job, streams / runs), none: trial(...job, 0) };
    const { open, none } = await takeTurns(lab.repeats, trials);
    return ratioRow(measure, takeMedian(open, 's'), 'no stream', takeMedian(none, 's'), atMost(1.25));
  }
  await trial(lab.size(20), 1, 0, 1)();
  return [
    await row(`${streams} streams on one run, 10 replies of 0.3 s`, 1, 9, 300),
    await row(`${streams} streams on as many runs, 2 replies of 3 s`, streams, 1, 3000),
  ];
}
