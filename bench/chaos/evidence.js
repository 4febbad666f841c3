// Reads all that longhaul says of the chaos run's jobs, as plain data for the audit.
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import pLimit from 'p-limit';
import { isUnknownRun } from '../../dist/history/reader.js';
import { hasWorkspace } from './plan.js';
import { ROWS } from './user.js';

const workflowBundle = { codePath: fileURLToPath(new URL('../../dist/workflow-bundle.js', import.meta.url)) };
const AT_ONCE = 8;
const MAX_REPLAY_MS = 120_000;

async function collect(items) {
  const list = [];
  for await (const item of items) list.push(item);
  return list;
}

/** Waits until `giveUpAt` for the last workflows to close, such as ledgers. */
export async function gatherEvidence(cluster, user, bill, giveUpAt) {
  const { client } = cluster;
  let open = await listOpen(client);
  for (; open.length > 0 && Date.now() < giveUpAt; open = await listOpen(client)) await sleep(500);
  const rows = user.batches.flatMap((id) => Array.from({ length: ROWS }, (_, n) => `${id}/${n}`));
  const families = await pLimit(AT_ONCE).map([...user.runs, ...rows], (id) => readFamily(client, id, id));
  return {
    runs: families.flat(),
    batches: await pLimit(AT_ONCE).map(user.batches, (id) => readBatch(client.getBatch(id))),
    neverEnded: [...new Set([...user.open.keys(), ...open])],
    effects: cluster.effects(),
    bill,
    refusals: cluster.model.refusals,
    unreplayable: await listUnreplayable(client),
  };
}

/** The search lags, so each workflow that it shows as open is looked up. */
async function listOpen({ temporal }) {
  const listed = await collect(temporal.workflow.list({ query: "ExecutionStatus = 'Running'" }));
  const described = await pLimit(AT_ONCE).map(listed, (each) =>
    temporal.workflow.getHandle(each.workflowId).describe(),
  );
  return described.filter(({ status }) => status.name === 'RUNNING').map(({ workflowId }) => workflowId);
}

/** The report of a run and of each below it, with its name and that of its parent. */
async function readFamily(client, id, name, parent) {
  const report = await client
    .get(id)
    .report()
    .catch((error) => {
      if (!isUnknownRun(error)) throw error;
      return { id, status: 'missing', steps: [], usage: { usd: 0 } };
    });
  const patch = hasWorkspace(name) ? (await client.get(id).changes()).toString() : undefined;
  const family = [{ ...report, name, parent, patch }];
  for (const { subagent, input } of report.steps.flatMap(({ calls }) => calls)) {
    if (subagent) family.push(...(await readFamily(client, subagent, input.prompt, name)));
  }
  return family;
}

const readBatch = async (batch) => ({ ...(await batch.progress()), rows: await collect(batch.results()) });

/** Of every execution: runs, batches, ledgers and message batches. */
async function listUnreplayable({ temporal }) {
  Runtime.install({ logger: new DefaultLogger('ERROR') });
  const sinks = { longhaulActivities: { followed: { fn() {} }, cancelled: { fn() {} } } };
  const options = { workflowBundle, sinks, dataConverter: temporal.options.dataConverter };
  const results = Worker.runReplayHistories(options, temporal.workflow.list().intoHistories());
  const failures = [];
  for (;;) {
    // On an overloaded machine, the SDK's replayer has been seen to stop without an error.
    const next = await Promise.race([results.next(), sleep(MAX_REPLAY_MS, undefined, { ref: false })]);
    if (!next) return [...failures, 'The replayer has stopped, so the other histories were not checked.'];
    if (next.done) return failures;
    if (next.value.error) failures.push(`${next.value.workflowId}: ${next.value.error.message}`);
  }
}
