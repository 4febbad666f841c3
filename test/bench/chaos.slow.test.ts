// Each of the chaos run's audits must find its fault, when that is put into the evidence of a real run.
import { fileURLToPath } from 'node:url';
import { audit } from '../../bench/chaos/audit.js';
import { gatherEvidence } from '../../bench/chaos/evidence.js';
import { playModel } from '../../bench/chaos/model.js';
import { Plan } from '../../bench/chaos/plan.js';
import { User } from '../../bench/chaos/user.js';
import { startCluster } from '../support/cluster.js';

const plan = new Plan('1');
let cluster, original;

beforeAll(async () => {
  cluster = await startCluster({ config: fileURLToPath(new URL('../../bench/chaos/agents.js', import.meta.url)) });
  cluster.startWorker();
  const bill = playModel(cluster, plan);
  const user = new User(cluster.client, plan, { cancelledShare: 0 });
  await Promise.all([user.run('run-0'), user.batch('batch-by-0')]);
  original = JSON.stringify(await gatherEvidence(cluster, user, bill, Infinity));
}, 240_000);
afterAll(() => cluster.close());

function listFaults(spoil) {
  const evidence = JSON.parse(original);
  const { runs, batches, bill } = evidence;
  const calls = runs.flatMap(({ steps }) => steps.flatMap((step) => step.calls));
  const below = (top) => runs.find(({ parent }) => parent === top);
  spoil({
    ...evidence,
    run: runs[0],
    subagent: below('run-0'),
    subagentOfRow: below('batch-by-0/0'),
    row: runs.find(({ id }) => id === 'batch-by-0/0'),
    batch: batches[0],
    charge: calls.find(({ name }) => name === 'charge'),
    disliked: calls.find(({ name, input }) => name === 'charge' && !plan.isApproved(input.tag)),
    live: bill.find(({ route }) => route === 'live'),
    batched: bill.find(({ route }) => route === 'batched'),
  });
  return Object.entries(audit(evidence, plan).faults).flatMap(([kind, cases]) => (cases.length > 0 ? kind : []));
}

/** Gives a sub-agent a call whose outcome is unknown, and shows that on the sub-agent and on those of `above`. */
function interrupt(subagent, top, ...above) {
  const [, call] = subagent.steps[0].calls;
  Object.assign(call, { isError: true, interrupted: true });
  subagent.interrupted = [`1:${call.id}`];
  const delegating = top.steps[0].calls.find((each) => each.subagent === subagent.id);
  for (const each of above) each.interrupted = each.rows ? 1 : [`1:${delegating.id}`];
}

test.each([
  ['a run without faults', () => {}],
  ['a request that was cut off, and counts for little', ({ bill, live }) => bill.unshift({ ...live })],
  [
    'an unknown outcome that shows everywhere',
    ({ subagentOfRow, row, batch }) => interrupt(subagentOfRow, row, row, batch.rows[0], batch),
  ],
])('the audit passes %s', (_, spoil) => expect(listFaults(spoil)).toEqual([]));

test.each([
  ['neverEnded', 'an open ledger', ({ neverEnded }) => neverEnded.push('run-0/ledger+')],
  ['runsLost', 'a sub-agent that failed', ({ subagent }) => (subagent.status = 'failed')],
  ['subagentAnswersLost', 'another result', ({ run }) => (run.steps[0].calls[2].result = 'stopped')],
  ['sideEffectsRepeated', 'a second begin', ({ effects, charge }) => effects.push({ ...charge.input, phase: 'begun' })],
  ['sideEffectsWithoutApproval', 'a call that the user would reject', ({ disliked }) => (disliked.name = 'refund')],
  ['falseSuccesses', 'calls that never ran', ({ effects }) => effects.splice(0)],
  ['falseFailures', 'a call that has run', ({ charge }) => (charge.isError = true)],
  ['wrongRunBills', 'a cent too much', ({ run }) => (run.usage.usd += 0.01)],
  ['wrongRunBills', 'a cent too little', ({ run }) => (run.usage.usd -= 0.01)],
  ['wrongRunBills', "a sub-agent's cost left out", ({ run, subagent }) => (run.usage.usd -= subagent.usage.usd)],
  ['wrongBatchBills', 'a wrong total', ({ batch }) => (batch.usd -= 0.01)],
  ['wrongBatchBills', 'a wrong saving', ({ batch }) => (batch.savedUsd += 0.01)],
  ['wrongBatchBills', 'a wrong row', ({ batch }) => [(batch.usd += 0.01), (batch.rows[0].usd += 0.01)]],
  ['repeatedModelCalls', 'a request after its calls', ({ bill, live }) => bill.push({ ...live, isRepeat: true })],
  ['batchedRequestsPaidTwice', 'a second message batch', ({ bill, batched }) => bill.push({ ...batched })],
  ['batchedRequestsPaidTwice', 'a live repeat', ({ bill, batched }) => bill.push({ ...batched, route: 'live' })],
  ['batchedRequestsPaidTwice', 'a live request meanwhile', ({ live }) => (live.isAlsoBatched = true)],
  ['nothingBatched', 'only live requests', ({ bill }) => bill.map((each) => (each.route = 'live'))],
  ['unknownOutcomesMisreported', 'a clean top run', ({ subagent, run }) => interrupt(subagent, run)],
  [
    'unknownOutcomesMisreported',
    'a clean row',
    ({ subagentOfRow, row, batch }) => interrupt(subagentOfRow, row, row, batch),
  ],
  [
    'unknownOutcomesMisreported',
    'a clean batch',
    ({ subagentOfRow, row, batch }) => interrupt(subagentOfRow, row, row, batch.rows[0]),
  ],
  ['unknownOutcomesMisreported', 'a false alarm', ({ run }) => (run.interrupted = ['1:call'])],
  ['wrongCounts', 'a row counted twice', ({ batch }) => batch.counts.cancelled++],
  ['wrongCounts', 'a row that its run contradicts', ({ row }) => (row.status = 'cancelled')],
  ['commandEffectsLost', 'an empty patch', ({ run }) => (run.patch = '')],
  ['commandEffectsRepeated', 'a line twice', ({ run }) => (run.patch = '+1\n+1\n')],
])('the audit reports %s for %s', (kind, _, spoil) => expect(listFaults(spoil)).toContain(kind));
