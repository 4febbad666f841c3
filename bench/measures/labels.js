import assert from 'node:assert/strict';
import pLimit from 'p-limit';
import { interleave, timed, until } from '../harness/sampling.js';
import { atMost, count, ratioRow, takeMedian } from '../harness/table.js';
import { startTemporal } from '../harness/temporal.js';

const RUNS_PER_USER = 10;
const FEW = 50;

/** What one user's runs cost to find, among few and among many. The runs need no worker for that. */
export async function labels(lab) {
  const many = lab.size(20_000, 2 * FEW);
  const ms = await interleave(lab.repeats * 10, { few: await trialWith(lab, FEW), many: await trialWith(lab, many) });
  const [ours, other] = [ms.many, ms.few].map((times) => takeMedian(times, 'ms'));
  return [ratioRow(`\`list\` by label among ${count(many)} runs`, ours, `among ${FEW}`, other, atMost(3))];
}

async function trialWith(lab, runs) {
  const { client } = await startTemporal(lab);
  const users = Array.from({ length: runs }, (_, n) => `user-${Math.floor(n / RUNS_PER_USER)}`);
  await pLimit(50).map(users, (user) => client.start('any', 'Hello.', { labels: { user } }));
  await until('the index of runs', async () => (await client.temporal.workflow.count()).count === runs, 500);
  return async () => {
    const { value: shown, ms } = await timed(() => client.list({ labels: { user: 'user-1' } }));
    assert(shown.length === RUNS_PER_USER, `The list held ${shown.length} runs.`);
    return ms;
  };
}
