import { setTimeout as sleep } from 'node:timers/promises';
import { newProject } from '../harness/command.js';
import { newJob } from '../harness/job.js';
import { interleave, until } from '../harness/sampling.js';
import { figure, takeMedian, plainRow, under } from '../harness/table.js';

const STEPS = 30;
const KILL_AT = 5;
/** The supervisor is slower to restart a worker that dies young. */
const WORKER_AGE_MS = 2500;
/** A request that the dying worker had sent arrives within this time, and no new worker starts in it. */
const IN_FLIGHT_MS = 100;

export async function kill(lab) {
  const project = newProject(lab);
  await project.longhaul('up');

  const trial = (options) => async () => {
    await sleep(WORKER_AGE_MS);
    const { pid } = (await project.status()).worker;
    const job = newJob(STEPS, { holdAt: KILL_AT });
    await project.longhaul('run', job.prompt, '--id', job.id, '--detach');
    await lab.model.reaches(job, KILL_AT);
    if (options.isBusy) await lab.model.release(job).then(() => sleep(50 + 100 * Math.random()));

    process.kill(pid, 'SIGKILL');
    const killedAt = Date.now();
    await until('the supervisor to notice', async () => (await project.status()).worker?.pid !== pid, 2);
    const noticedMs = Date.now() - killedAt;

    await lab.model.reaches(job, STEPS);
    await lab.model.verify(job, await project.longhaul('run', job.prompt, '--id', job.id), { repeats: 1 });
    const next = (await lab.model.listRequests(job)).find(({ at }) => at > killedAt + IN_FLIGHT_MS);
    return { noticedMs, seconds: (next.at - killedAt) / 1000 };
  };
  const { held, busy } = await interleave(lab.repeats, { held: trial({}), busy: trial({ isBusy: true }) });

  const noticed = takeMedian(
    [...held, ...busy].map(({ noticedMs }) => noticedMs),
    'ms',
  );
  const recovery = takeMedian(
    held.map(({ seconds }) => seconds),
    's',
  );
  // Where a kill lands decides the time, so a median would hide the slow places.
  const slowest = figure(Math.max(...busy.map(({ seconds }) => seconds)), 's');
  return [
    plainRow('`kill -9` in a model call, to the next one', recovery, under(3)),
    plainRow(`the same at any moment, slowest of ${busy.length}`, slowest, under(3)),
    plainRow('the same, until the supervisor knows', noticed, under(100)),
  ];
}
