import { returnAll, RUNS_AT_ONCE } from '../../src/activities/released/tell.js';

const tickets = Array.from({ length: 30 }, (_, n) => ({ id: `request-${n}`, run: `run-${n}` }));

function makeClient(told, describe = () => ({})) {
  return {
    options: { namespace: 'default' },
    workflow: { getHandle: (run) => ({ signal: async () => told.push(run) }) },
    workflowService: { describeWorkflowExecution: async () => describe() },
  };
}

test('no more runs are woken while those before them wait for a worker, whatever message batch they are of', async () => {
  const told = [];
  let looks = 0;
  let toldWhileBusy;
  const client = makeClient(told, () => {
    if (++looks > 3 * RUNS_AT_ONCE) return {};
    toldWhileBusy = told.length;
    return { pendingWorkflowTask: {} };
  });
  await Promise.all(
    [tickets.slice(0, 15), tickets.slice(15)].map((some) => returnAll(client, some, { reason: 'expired' })),
  );
  expect([toldWhileBusy, told.length]).toEqual([RUNS_AT_ONCE, 30]);
});
