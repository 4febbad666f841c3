import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { GATED_PAGE } from '../contenders/agents.js';
import { startLonghaul } from '../contenders/longhaul.js';
import { newJobs } from '../harness/job.js';
import { timed, until, readUsage } from '../harness/sampling.js';
import { atMost, beside, count, figure, plainRow, under } from '../harness/table.js';
import { startTemporal } from '../harness/temporal.js';
import { timeJobs } from '../harness/trial.js';

const STARTED_AT_ONCE = 50;
const APPROVED = 10;

export async function waiting(lab) {
  const jobs = newJobs(lab.size(1000), GATED_PAGE);
  const temporal = await startTemporal(lab);
  const { client } = temporal;
  const longhaul = startLonghaul(lab, temporal);
  const limit = pLimit(STARTED_AT_ONCE);
  const describe = ({ id }) => client.temporal.workflow.getHandle(id).describe();
  const events = async () => (await limit.map(jobs, describe)).reduce((sum, run) => sum + run.historyLength, 0);
  // The timers that activities leave behind take some seconds to expire, and V8 gives memory back after about a minute.
  const settle = (ms) => sleep(lab.size(ms, 6000));
  const watch = () => watchAtRest(longhaul.pid, temporal.pid, lab.size(60_000, 3000));

  await timeJobs(lab, longhaul.fenced, newJobs(1, GATED_PAGE));
  await settle(20_000);
  const idle = await watch();

  const reports = await limit.map(jobs, async (job) => (await longhaul.start('gated', job)).wait({ lastSteps: 0 }));
  assert(
    reports.every(({ status }) => status === 'waiting'),
    'A run ended without waiting for its approval.',
  );
  await until('history to stand still', async () => (await events()) === (await sleep(1000).then(events)));
  const before = await events();
  await settle(100_000);
  const loaded = await watch();
  const written = (await events()) - before;

  for (const [n, { id, approvals }] of reports.slice(0, APPROVED).entries()) {
    await client.get(id).approve(approvals[0].callId);
    await lab.model.verify(jobs[n], await longhaul.awaitAnswer(jobs[n]));
  }
  const added = figure(loaded.percent - idle.percent, '% of a core');
  return [
    plainRow(`${count(jobs.length)} runs waiting: the worker's memory`, figure(loaded.megabytes, 'MB'), under(400)),
    beside(plainRow('the same: processor use above idle', added, under(1)), 'idle', figure(idle.percent, added.unit)),
    plainRow('the same: history written meanwhile', figure(written, 'events'), atMost(0)),
  ];
}

/** The worker's highest memory, and the share of a core that it and the server use together. */
async function watchAtRest(worker, server, forMs) {
  const cpuMs = async () => (await readUsage(worker)).cpuMs + (await readUsage(server)).cpuMs;
  const before = await cpuMs();
  let megabytes = 0;
  const { ms } = await timed(async () => {
    for (let left = forMs; left > 0; left -= 1000) {
      megabytes = Math.max(megabytes, (await readUsage(worker)).megabytes);
      await sleep(1000);
    }
  });
  return { megabytes, percent: (100 * ((await cpuMs()) - before)) / ms };
}
