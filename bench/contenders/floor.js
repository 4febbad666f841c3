// What any agent on Temporal must pay: two activities a step, and the model requests.
import assert from 'node:assert/strict';
import pLimit from 'p-limit';

const TASK_QUEUE = 'floor';

/** The model requests alone, with no durability. */
export async function startSdkLoop(lab) {
  const call = await lab.fork(new URL('sdk-loop-main.js', import.meta.url));
  return { pid: call.pid, run: (jobs) => call('run', jobs) };
}

export async function startFloor(lab, { client, env }) {
  const [requests, worker] = await Promise.all([
    startSdkLoop(lab),
    lab.fork(new URL('empty-worker-main.js', import.meta.url), { env: { ...env, LONGHAUL_TASK_QUEUE: TASK_QUEUE } }),
  ]);
  const { workflow } = client.temporal;
  async function expectActivities(id, wanted) {
    const { events } = await workflow.getHandle(id).fetchHistory();
    const done = events.filter((event) => event.activityTaskCompletedEventAttributes).length;
    assert(done === wanted, `The floor ran ${done} activities, not ${wanted}.`);
  }
  const runWorkflows = (type) => ({
    run: (jobs) =>
      Promise.all(
        jobs.map(({ id, steps }) => workflow.execute(type, { workflowId: id, taskQueue: TASK_QUEUE, args: [steps] })),
      ),
    verify: ({ id, steps }) => expectActivities(id, 2 * steps),
  });

  const rows = (concurrency) => ({
    run: (jobs) =>
      pLimit(concurrency).map(jobs, ({ id }) =>
        workflow.execute('emptyRow', { workflowId: id, taskQueue: TASK_QUEUE }),
      ),
    verify: ({ id }) => expectActivities(id, 1),
  });

  const activities = runWorkflows('emptySteps');
  const both = {
    run: async (jobs) => (await Promise.all([requests.run(jobs), activities.run(jobs)]))[0],
    verify: (job, answer) => Promise.all([lab.model.verify(job, answer), activities.verify(job)]),
  };
  return { requests, activities, laden: runWorkflows('ladenSteps'), both, rows, pids: [requests.pid, worker.pid] };
}
