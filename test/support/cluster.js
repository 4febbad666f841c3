import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { connect } from '../../dist/client/index.js';
import { startServer } from '../../dist/embedded/index.js';
import { connectService } from '../../dist/client/service/connection.js';
import { settingsFrom } from '../../dist/settings/settings.js';
import { sequence, startScriptedModel } from '../../dist/testing/index.js';

const COMMAND = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
const CONFIG = fileURLToPath(new URL('cluster-agent.js', import.meta.url));

/** A server and `longhaul worker` processes that can be killed, with no supervisor to soften it. */
export async function startCluster({ tuned = true, keepRequests, config = CONFIG, settings = {} } = {}) {
  const directory = mkdtempSync(join(tmpdir(), 'longhaul-cluster-'));
  const effectsFile = join(directory, 'effects.jsonl');
  appendFileSync(effectsFile, '');
  let server = await startServer({ directory, tuned });
  const model = await startScriptedModel(sequence(), { keepRequests });
  const env = {
    PATH: process.env.PATH,
    ANTHROPIC_API_KEY: 'scripted',
    ANTHROPIC_BASE_URL: model.url,
    TEMPORAL_ADDRESS: server.address,
    LONGHAUL_PAYLOAD_DIR: join(directory, 'payloads'),
    EFFECTS_FILE: effectsFile,
    ...settings,
  };
  const service = await connectService(settingsFrom(env));
  const client = await connect({ client: service.temporal });
  const workers = new Set();

  async function kill(worker, signal = 'SIGKILL') {
    if (!workers.has(worker)) return undefined;
    worker.kill(signal);
    return (await once(worker, 'exit'))[0];
  }

  return {
    model,
    client,
    env,
    workers,
    kill,
    startWorker() {
      const worker = spawn(process.execPath, [COMMAND, 'worker', '--config', config], {
        cwd: directory,
        env,
        stdio: 'ignore',
      });
      workers.add(worker);
      return worker.once('exit', () => workers.delete(worker));
    },
    killServer: () => server.stop(0),
    async restartServer() {
      server = await startServer({ directory, tuned, port: server.port });
    },
    /** What the tools have noted: `{ tag, phase, pid, attempt, idempotencyKey }`. */
    effects: () =>
      readFileSync(effectsFile, 'utf8')
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line)),
    async close() {
      await client.close();
      await Promise.all([...[...workers].map((worker) => kill(worker)), service.close(), model.close()]);
      await server.stop(0);
      rmSync(directory, { recursive: true, force: true });
    },
  };
}
