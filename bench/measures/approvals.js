import assert from 'node:assert/strict';
import { GATED_PAGE } from '../contenders/agents.js';
import { startLonghaul } from '../contenders/longhaul.js';
import { watchCommand } from '../harness/command.js';
import { newJobs } from '../harness/job.js';
import { takeTurns } from '../harness/sampling.js';
import { atMost, count, medianOf, ratioRow } from '../harness/table.js';
import { startTemporal } from '../harness/temporal.js';

/** What it costs to list and to approve all that waits in a batch, beside one a tenth its size. */
export async function approvals(outer) {
  const [few, many] = [outer.size(60, 2), outer.size(600, 20)];
  const trial = (runs) => () => outer.runApart((lab) => approveAll(lab, newJobs(runs, GATED_PAGE)));
  const results = await takeTurns(outer.repeats, { few: trial(few), many: trial(many) });
  const row = (measure, field) =>
    ratioRow(measure, medianOf(results.many, field, 's'), count(few), medianOf(results.few, field, 's'), atMost(10));
  return [row(`\`approvals\` with ${count(many)} waiting`, 'listS'), row('the same: `approve --all`', 'approveS')];
}

async function approveAll(lab, jobs) {
  const temporal = await startTemporal(lab);
  const { client, env } = temporal;
  const longhaul = startLonghaul(lab, temporal);
  const items = jobs.map(({ id, prompt }) => ({ key: id, prompt }));
  const batch = await client.startBatch('gated', items, { concurrency: 50, budget: { usd: 1e9 } });
  await batch.wait();

  const listed = await watchCommand(lab, ['approvals', '--json'], { env });
  assert.equal(JSON.parse(listed.printed).length, jobs.length);
  const approved = await watchCommand(lab, ['approve', batch.id, '--all'], { env });
  for (const job of jobs) await lab.model.verify(job, await longhaul.awaitAnswer({ id: `${batch.id}/${job.id}` }));
  return { listS: listed.seconds, approveS: approved.seconds };
}
