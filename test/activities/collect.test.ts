import { deliverResults } from '../../src/activities/released/collect.js';
import { returnAll, RUNS_AT_ONCE } from '../../src/activities/released/tell.js';
import { plainAttempt } from '../support/attempt.js';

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

test('after a download that broke, the next tells only the runs that have no result yet', async () => {
  const told = [];
  const client = makeClient(told);
  const attempt = plainAttempt({ client });
  function download(count) {
    async function* results() {
      for (const { id } of tickets.slice(0, count)) yield { id, result: { reason: 'expired' } };
      if (count < tickets.length) throw new Error('other side closed');
    }
    return deliverResults({ tickets, messageBatch: 'batch' }, { results }, attempt);
  }
  await expect(download(20)).rejects.toThrow('other side closed');
  expect(await download(30)).toEqual({});
  expect(new Set(told)).toEqual(new Set(tickets.map(({ run }) => run)));
  // Those that were being told when it broke are told again.
  expect(told.length).toBeLessThanOrEqual(tickets.length + RUNS_AT_ONCE);
});
