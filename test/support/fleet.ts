import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { connect } from '../../src/client/index.js';
import { connectService } from '../../src/client/service/connection.js';
import { startServer } from '../../src/embedded/index.js';
import { settingsFrom } from '../../src/settings/settings.js';
import { openProject, until } from '../embedded/project.js';

/** A Temporal service that stands for the user's own, with `longhaul worker` processes and an OTLP collector. */
export async function openFleet(settings = {}) {
  const directory = mkdtempSync(join(tmpdir(), 'longhaul-'));
  const server = await startServer({ directory });
  const exports = [];
  const collector = createServer((request, response) => {
    void buffer(request).then((body) => response.end(void exports.push(body)));
  });
  await once(collector.listen(0, '127.0.0.1'), 'listening');
  const project = await openProject({
    TEMPORAL_ADDRESS: server.address,
    LONGHAUL_PAYLOAD_DIR: join(directory, 'payloads'),
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${collector.address().port}`,
    ...settings,
  });
  const closers = [];
  return {
    ...project,
    directory,
    server,
    /** The bodies that the collector has received. */
    exports,
    async startWorker(more = {}) {
      const child = project.spawn(['worker'], [], more);
      const exited = once(child, 'close');
      const worker = { log: '', stop: (signal = 'SIGTERM') => (child.kill(signal), exited) };
      child.stderr.on('data', (chunk) => (worker.log += chunk));
      closers.push(() => worker.stop('SIGKILL'));
      await until(() => worker.log.includes('"Serving"') || child.exitCode !== null);
      if (child.exitCode !== null) throw new Error(worker.log);
      return worker;
    },
    async connect(more = {}) {
      const service = await connectService(settingsFrom({ ...project.env, ...more }));
      const client = await connect({ client: service.temporal });
      closers.push(() => client.close().then(service.close));
      return client;
    },
    async close() {
      await Promise.all(closers.map((close) => close()));
      await Promise.all([project.model.close(), server.stop(), once(collector.close(), 'close')]);
      for (const each of [directory, project.dir]) rmSync(each, { recursive: true });
    },
  };
}
