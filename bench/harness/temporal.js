import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { createConnection, createServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { connect } from '../../dist/client/index.js';
import { startServer } from '../../dist/embedded/index.js';
import { FEW_ARENAS } from '../../dist/embedded/supervisor/worker-process.js';
import { connectService } from '../../dist/client/service/connection.js';
import { settingsFrom } from '../../dist/settings/settings.js';
import { until } from './sampling.js';

/** A new Temporal server with the embedded service's settings, and a client of it. */
export async function startTemporal(lab) {
  const directory = mkdtempSync(join(lab.directory, 'temporal-'));
  const server = await startServer({ directory });
  lab.defer(() => server.stop());
  const env = { ...FEW_ARENAS, TEMPORAL_ADDRESS: server.address, LONGHAUL_PAYLOAD_DIR: join(directory, 'payloads') };
  return { pid: server.pid, port: server.port, env, client: await connectClient(lab, env) };
}

async function connectClient(lab, env) {
  const settings = settingsFrom(env);
  const service = await connectService(settings);
  const client = await connect({ client: service.temporal, taskQueue: settings.taskQueue });
  lab.defer(() => client.close().then(service.close));
  return client;
}

/** Resolves once that many of longhaul's workers ask for work. */
export function awaitWorkers({ client, env }, count) {
  const { namespace } = client.temporal.options;
  const request = { namespace, taskQueue: { name: settingsFrom(env).taskQueue } };
  const listPollers = async () => (await client.temporal.workflowService.describeTaskQueue(request)).pollers;
  return until(`${count} workers`, async () => (await listPollers()).length >= count, 100);
}

/** Another client, behind a relay that counts the bytes that the server sends it. */
export async function meteredClient(lab, { port, env }) {
  const meter = { bytes: 0 };
  const relay = createServer({ noDelay: true }, (near) => {
    const far = createConnection({ host: '127.0.0.1', port, noDelay: true });
    pipeline(near, far, near, () => {});
    far.on('data', (chunk) => (meter.bytes += chunk.length));
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  lab.defer(() => relay.close());
  const client = await connectClient(lab, { ...env, TEMPORAL_ADDRESS: `127.0.0.1:${relay.address().port}` });
  return { client, meter };
}
