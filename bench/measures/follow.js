import assert from 'node:assert/strict';
import { startLonghaul } from '../contenders/longhaul.js';
import { newJob } from '../harness/job.js';
import { interleave } from '../harness/sampling.js';
import { atMost, takeMedian, ratioRow } from '../harness/table.js';
import { meteredClient, startTemporal } from '../harness/temporal.js';

const NEW_STEPS = 20;
const FEW = 5;

/** What the same new steps cost a follower, early in a run and late in it. */
export async function follow(lab) {
  const many = lab.size(250, 2 * FEW);
  const temporal = await startTemporal(lab);
  const longhaul = startLonghaul(lab, temporal);
  const { client, meter } = await meteredClient(lab, temporal);
  const reading = () => ({ kilobytes: meter.bytes / 1000, cpu: process.cpuUsage() });

  const trial = (past) => async () => {
    const job = newJob(past + NEW_STEPS, { holdAt: past });
    await longhaul.start('idempotent', job);
    await lab.model.reaches(job, past);
    const began = reading();
    let joined;
    const told = new Set();
    for await (const { step } of client.get(job.id).events({ fromStep: past })) {
      if (step > past) told.add(step);
      if (joined) continue;
      joined = reading();
      await lab.model.release(job);
    }
    const { user, system } = process.cpuUsage(joined.cpu);
    const kilobytes = reading().kilobytes - joined.kilobytes;
    assert(told.size === NEW_STEPS + 1, `The follower was told of ${told.size} steps.`);
    await lab.model.verify(job, await longhaul.awaitAnswer(job));
    return { kilobytes, cpuMs: (user + system) / 1000, toJoin: joined.kilobytes - began.kilobytes };
  };
  const { early, late } = await interleave(lab.repeats, { early: trial(FEW), late: trial(many) });

  function row(measure, field, unit, target) {
    const [ours, other] = [late, early].map((results) =>
      takeMedian(
        results.map((result) => result[field]),
        unit,
      ),
    );
    return ratioRow(measure, ours, `after ${FEW}`, other, target);
  }
  return [
    row(`following ${NEW_STEPS} steps after ${many}: bytes read`, 'kilobytes', 'KB', atMost(1.5)),
    row('the same: processor time', 'cpuMs', 'ms', atMost(1.5)),
    row('the same: bytes read to join', 'toJoin', 'KB'),
  ];
}
