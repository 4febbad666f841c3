import assert from 'node:assert/strict';
import pLimit from 'p-limit';
import { startLonghaul } from '../contenders/longhaul.js';
import { newJobs } from '../harness/job.js';
import { interleave, timed, until } from '../harness/sampling.js';
import { atMost, count, takeMedian, ratioRow } from '../harness/table.js';
import { meteredClient, startTemporal } from '../harness/temporal.js';
import { timeJobs } from '../harness/trial.js';

const SHOWN = 20;
const FEW = 50;
const LISTS_PER_REPEAT = 10;

/** What the first page of runs costs, on a server with few and on one with many. */
export async function list(lab) {
  const many = lab.size(2000, 2 * FEW);
  const trials = { few: await trialWith(lab, FEW), many: await trialWith(lab, many) };
  const results = await interleave(lab.repeats * LISTS_PER_REPEAT, trials);

  function row(measure, field, unit) {
    const [ours, other] = [results.many, results.few].map((all) =>
      takeMedian(
        all.map((result) => result[field]),
        unit,
      ),
    );
    return ratioRow(measure, ours, `with ${FEW}`, other, atMost(1.5));
  }
  return [row(`\`list\` with ${count(many)} runs: time`, 'ms', 'ms'), row('the same: bytes read', 'kilobytes', 'KB')];
}

async function trialWith(lab, runs) {
  const temporal = await startTemporal(lab);
  const { idempotent } = startLonghaul(lab, temporal);
  await pLimit(50).map(newJobs(runs, 1), (job) => timeJobs(lab, idempotent, [job]));
  const { client, meter } = await meteredClient(lab, temporal);
  const indexed = async () => (await client.temporal.workflow.count('ExecutionStatus = "Completed"')).count === runs;
  await until('the index of runs', indexed, 500);
  return async () => {
    meter.bytes = 0;
    const { value: shown, ms } = await timed(() => client.list({ limit: SHOWN }));
    assert(shown.length === SHOWN, `The list held ${shown.length} runs.`);
    return { ms, kilobytes: meter.bytes / 1000 };
  };
}
