import { fileURLToPath } from 'node:url';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';

const workflowBundle = { codePath: fileURLToPath(new URL('../../dist/workflow-bundle.js', import.meta.url)) };

/** Holds what the runs report against what their tools noted on disk. */
export async function audit({ client, effects }, ids, countSteps) {
  const noted = new Map();
  for (const { tag, phase } of effects()) noted.set(`${tag} ${phase}`, (noted.get(`${tag} ${phase}`) ?? 0) + 1);
  const times = ({ input }, phase) => noted.get(`${input.tag} ${phase}`) ?? 0;

  const reports = [];
  for (const id of ids) reports.push(await client.get(id).report());
  const calls = reports.flatMap(({ steps }) => steps.flatMap((step) => step.calls)).filter(({ input }) => input.tag);
  const charges = calls.filter(({ name }) => name === 'charge');
  const count = (list, holds) => list.filter(holds).length;
  const lost = reports.filter(({ id, text, steps }) => text !== `${id} is done` || steps.length !== countSteps(id) + 1);
  for (const { id, status, steps, error } of lost) {
    console.error('Lost:', { id, status, steps: steps.length, error, holdups: await client.get(id).holdups() });
  }
  return {
    work: {
      runs: ids.length,
      sideEffects: count(charges, (call) => times(call, 'begun') > 0),
      interrupted: count(charges, (call) => call.interrupted),
      idempotentCallsRunAgain: count(calls, (call) => call.name === 'look' && times(call, 'begun') > 1),
    },
    faults: {
      runsLost: lost.length,
      sideEffectsRepeated: count(charges, (call) => times(call, 'begun') > 1),
      falseSuccesses: count(calls, (call) => call.isError === false && times(call, 'done') === 0),
      falseFailures: count(charges, (call) => call.isError && !call.interrupted),
      historiesThatDoNotReplay: await failedReplays(client, ids),
    },
  };
}

async function failedReplays({ temporal }, ids) {
  Runtime.install({ logger: new DefaultLogger('ERROR') });
  async function* histories() {
    for (const workflowId of ids)
      yield { workflowId, history: await temporal.workflow.getHandle(workflowId).fetchHistory() };
  }
  let replayed = 0;
  for await (const { error } of Worker.runReplayHistories({ workflowBundle }, histories())) if (!error) replayed++;
  return ids.length - replayed;
}
