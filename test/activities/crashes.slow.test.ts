import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { sequence, text, toolCall } from '../../src/testing/index.js';
import { startCluster } from '../support/cluster.js';
import { until } from '../support/until.js';

/** Each case mostly waits for a timeout, so they run side by side, each on a server with Temporal's default settings. */
const withWorkers = (count, body, config) => async () => {
  const cluster = await startCluster({ tuned: false, config });
  const begun = (tag) => cluster.effects().filter((effect) => effect.tag === tag && effect.phase === 'begun');
  try {
    for (let n = 0; n < count; n++) cluster.startWorker();
    await body({
      ...cluster,
      begun,
      workerOf: async (tag) => {
        const { pid } = await until(() => begun(tag)[0]);
        return [...cluster.workers].find((worker) => worker.pid === pid);
      },
      start(...replies) {
        cluster.model.play(sequence(...replies));
        return cluster.client.start('cluster', 'go');
      },
    });
    expect(cluster.model.refusals).toEqual([]);
  } finally {
    await cluster.close();
  }
};

const callsOf = async (run) => (await run.wait()).steps.flatMap(({ calls }) => calls);

test.concurrent(
  'a side effect cut by a kill is reported as interrupted, and another worker goes on',
  withWorkers(2, async (c) => {
    const run = await c.start(
      [toolCall('charge', { tag: 'paid' })],
      [toolCall('charge', { tag: 'cut', ms: 60_000 }), toolCall('charge', { tag: 'next' })],
    );
    await c.kill(await c.workerOf('cut'));
    expect(await callsOf(run)).toMatchObject([{ result: 'paid ok' }, { interrupted: true }, { result: 'next ok' }]);
    expect([c.begun('paid').length, c.begun('cut').length, c.model.requestCount]).toEqual([1, 1, 3]);
  }),
);

test.concurrent(
  'an idempotent call that kills its worker at once is tried again under the same key',
  withWorkers(1, async (c) => {
    const run = await c.start([toolCall('look', { tag: 'fatal', diesUntil: 3 })]);
    for (const deaths of [1, 2]) {
      await until(() => c.begun('fatal').length === deaths && c.workers.size === 0);
      c.startWorker();
    }
    expect(await callsOf(run)).toMatchObject([{ result: 'fatal ok', attempts: 3 }]);
    expect(new Set(c.begun('fatal').map(({ idempotencyKey }) => idempotencyKey)).size).toBe(1);
  }),
);

test.concurrent(
  'a tool that blocks its worker runs once and counts, although another worker is free',
  withWorkers(2, async (c) => {
    const run = await c.start([toolCall('charge', { tag: 'sync', blockMs: 9000, ms: 100 })]);
    expect(await callsOf(run)).toMatchObject([{ result: 'sync ok' }]);
    expect(c.begun('sync')).toHaveLength(1);
  }),
);

test.concurrent(
  'a tool and a model call that outlast a server outage each run once',
  withWorkers(1, async (c) => {
    const comeBack = () => sleep(6500).then(c.restartServer);
    let [isBack, second] = [false, Promise.resolve()];
    const answerInAnOutage = async () => {
      // A server takes work before its start has returned, and cannot be killed until then.
      await until(() => isBack);
      await c.killServer();
      second = comeBack();
      return [text('Through.')];
    };
    const run = await c.start([toolCall('charge', { tag: 'through', ms: 3000 })], answerInAnOutage);
    const report = run.wait();
    await c.workerOf('through');
    await c.killServer();
    await comeBack();
    isBack = true;
    expect(await report).toMatchObject({ text: 'Through.', steps: [{ calls: [{ result: 'through ok' }] }, {}] });
    await second;
    expect([c.begun('through').length, c.model.requestCount]).toEqual([1, 2]);
  }),
);

test.concurrent(
  'a stray rejection harms no worker, and SIGTERM lets a running tool finish',
  withWorkers(1, async (c) => {
    const run = await c.start([toolCall('charge', { tag: 'drained', strays: true, ms: 3000 })]);
    expect(await c.kill(await c.workerOf('drained'), 'SIGTERM')).toBe(0);
    c.startWorker();
    expect(await callsOf(run)).toMatchObject([{ result: 'drained ok' }]);
  }),
);

test.concurrent(
  'a tool of the AI SDK 6 or 7 that is cut by a kill is reported as interrupted, and does not run again',
  withWorkers(
    1,
    async (c) => {
      const run = await c.start(...['six', 'seven'].map((tag) => [toolCall(tag, { tag })]));
      for (const tag of ['six', 'seven']) {
        await c.kill(await c.workerOf(tag));
        c.startWorker();
      }
      expect(await callsOf(run)).toMatchObject([{ interrupted: true }, { interrupted: true }]);
      expect(c.effects().map(({ tag }) => tag)).toEqual(['six', 'seven']);
    },
    fileURLToPath(new URL('../support/ai-sdk-agent.js', import.meta.url)),
  ),
);
