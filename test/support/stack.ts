import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime } from '@temporalio/worker';
import { connect } from '../../src/client/index.js';
import { startServer } from '../../src/embedded/index.js';
import { openConnection } from '../../src/history/connection.js';
import { dataConverterFor } from '../../src/history/payloads/converter.js';
import { settingsFrom } from '../../src/settings/settings.js';
import { sequence, startScriptedModel, textOf, toolResults } from '../../src/testing/index.js';
import { createWorker } from '../../src/worker.js';

export const API_KEY = 'sk-ant-scripted-model-key';

Runtime.install({
  logger: new DefaultLogger('ERROR', process.env.TEST_LOGS ? undefined : () => {}),
  telemetryOptions: { logging: { filter: { core: 'ERROR' }, forward: {} } },
  shutdownSignals: [],
});

export { until } from './until.js';

/** A real Temporal server, a scripted model, and a worker and a client in this process. */
export async function startStack(agents, options = {}) {
  const { worker: workerOptions, model: modelOptions, env = {}, storage = true, tuned = true } = options;
  const home = mkdtempSync(join(tmpdir(), 'longhaul-test-'));
  const [server, model] = await Promise.all([
    startServer({ directory: home, tuned }),
    startScriptedModel(sequence(), modelOptions),
  ]);
  Object.assign(process.env, { ANTHROPIC_API_KEY: API_KEY, ANTHROPIC_BASE_URL: model.url });
  const settings = { ...settingsFrom(env, { home }), ...(!storage && { payloadDir: undefined }) };
  const connection = openConnection({ address: server.address });
  const temporal = new Client({ connection, dataConverter: dataConverterFor(settings) });
  const client = await connect({ client: temporal, home, taskQueue: settings.taskQueue });
  const stops = new Set<() => Promise<void>>();

  const stack = {
    home,
    server,
    settings,
    model,
    temporal,
    client,
    async addWorker(served = agents, more = {}) {
      const workerConnection = await NativeConnection.connect({ address: server.address });
      const worker = await createWorker({
        agents: served,
        settings,
        connection: workerConnection,
        shutdownGraceTime: '1s',
        ...workerOptions,
        ...more,
      });
      const running = worker.run().finally(() => workerConnection.close());
      stops.add(() => (worker.shutdown(), running));
    },
    async stopWorkers() {
      const stopping = [...stops].map((stop) => stop());
      stops.clear();
      await Promise.all(stopping);
    },
    /** Replaces the workers, as a deploy does. The new one remembers nothing. */
    async deploy(served = agents) {
      await stack.stopWorkers();
      await stack.addWorker(served);
    },
    start(script, { agent, prompt = 'go', ...more } = {}) {
      model.play(script);
      return client.start(agent, prompt, more);
    },
    /** Waits for the run, and checks its status and that the API had nothing to refuse. */
    async settle(run, status = 'completed') {
      const report = await run.wait();
      expect(model.refusals).toEqual([]);
      expect({ status: report.status, error: report.status === status ? undefined : report.error }).toEqual({ status });
      return report;
    },
    async run(script, { status = 'completed', ...more } = {}) {
      return stack.settle(await stack.start(script, more), status);
    },
    /** The text of each result in the latest request. */
    results: () => toolResults(model.requests.at(-1)).map(({ content }) => textOf(content)),
    async close() {
      await client.close();
      await stack.stopWorkers();
      await Promise.all([connection.close(), model.close()]);
      await server.stop();
      rmSync(home, { recursive: true, force: true });
    },
  };
  await stack.addWorker();
  return stack;
}
