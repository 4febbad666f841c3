import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { inspect } from 'node:util';
import { Client } from '@temporalio/client';
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { agentDataConverter, connect } from '../../src/client/index.js';
import { startServer } from '../../src/embedded/index.js';
import { defineAgent } from '../../src/index.js';
import { apiError, sequence, startScriptedModel, toolCall } from '../../src/testing/index.js';
import { agentPlugin, createWorker } from '../../src/worker.js';
import { puppet } from '../support/tools.js';

const agents = [defineAgent({ name: 'main', tools: [puppet('act')] })];
const directory = mkdtempSync(join(tmpdir(), 'longhaul-'));
const taskQueue = 'host';
const logged = [];
const logger = new DefaultLogger('INFO', (entry) => logged.push(inspect(entry, { depth: null })));
Runtime.install({ logger, shutdownSignals: [] });

/** Refuses whatever it has not encoded itself. */
const hostCodec = {
  encode: async (payloads) => payloads.map((each) => ({ ...each, metadata: { ...each.metadata, host: Buffer.of(1) } })),
  async decode(payloads) {
    if (!payloads.every(({ metadata }) => metadata.host)) throw new Error("A payload went round the host's codec.");
    return payloads;
  },
};

let server, model, connection;
beforeAll(async () => {
  [server, model] = await Promise.all([startServer({ directory }), startScriptedModel(sequence())]);
  connection = await NativeConnection.connect({ address: server.address });
  Object.assign(process.env, { ANTHROPIC_API_KEY: 'scripted', ANTHROPIC_BASE_URL: model.url });
});
afterEach(() => delete process.env.LONGHAUL_ENCRYPTION_KEY);
afterAll(async () => {
  await connection.close();
  await Promise.all([server.stop(), model.close()]);
  rmSync(directory, { recursive: true });
});

async function runAgent(temporal, script, id) {
  model.play(script);
  return (await (await connect({ client: temporal, taskQueue })).start('main', 'go', { id })).wait();
}

test("the plugin keeps the host's workflows, activities, codec, interceptors and sinks", async () => {
  const seen = [];
  const plugins = [agentPlugin({ agents })];
  const dataConverter = { payloadCodecs: [hostCodec] };
  const workflowsPath = resolve('test/worker/host-workflows.js');
  const worker = await Worker.create({
    connection,
    taskQueue,
    dataConverter,
    plugins,
    workflowBundle: await bundleWorkflowCode({ workflowsPath, plugins, logger }),
    activities: { runTool: async () => 'by the host' },
    interceptors: { activity: [({ info }) => (seen.push(info.activityType), {})] },
    sinks: { host: { note: { fn: (_info, note) => void seen.push(note) } } },
  });
  const temporal = new Client({ connection, dataConverter });
  const execute = (type) => temporal.workflow.execute(type, { taskQueue, workflowId: type });
  await worker.runUntil(async () => {
    expect([await execute('chore'), await execute('other')]).toEqual(['by the host', 'no workflow is named other']);
    const report = await runAgent(temporal, sequence([toolCall('act', { tag: 'hosted' })]), 'hosted');
    expect(report.steps[0].calls[0].result).toBe('hosted ok');
  });
  expect(seen).toEqual(expect.arrayContaining(['from the sink', 'runTool', 'longhaul.runTool']));
});

test('the plugin refuses a worker that would ignore the encryption key', async () => {
  process.env.LONGHAUL_ENCRYPTION_KEY = randomBytes(32).toString('base64');
  const creating = Worker.create({ connection, taskQueue, plugins: [agentPlugin({ agents })] });
  await expect(creating).rejects.toThrow(/LONGHAUL_ENCRYPTION_KEY is set.*agentDataConverter/);
});

test("createWorker encrypts after the host's codec, and the host's logger learns nothing of the run", async () => {
  process.env.LONGHAUL_ENCRYPTION_KEY = randomBytes(32).toString('base64');
  const dataConverter = { payloadCodecs: [hostCodec] };
  const worker = await createWorker({ agents, connection, taskQueue, dataConverter });
  // A directory that nobody named would be on this machine alone.
  expect(worker.options.dataConverter.externalStorage).toBeUndefined();
  const temporal = new Client({ connection, dataConverter: agentDataConverter(dataConverter) });
  const call = toolCall('act', { tag: 'confidential', throws: 'final' });
  const script = sequence([call], apiError(400, 'invalid_request_error', 'confidential'));
  expect((await worker.runUntil(runAgent(temporal, script, 'encrypted'))).error.message).toContain('confidential');
  const { events } = await new Client({ connection }).workflow.getHandle('encrypted').fetchHistory();
  const [{ metadata }] = events[0].workflowExecutionStartedEventAttributes.input.payloads;
  expect(Buffer.from(metadata.encoding).toString()).toBe('binary/longhaul-aes-256-gcm');
  expect(logged.join()).toContain(call.id);
  expect(logged.filter((entry) => entry.includes('confidential'))).toEqual([]);
});

/** The packages that importing an entry point loads. Those that matter here are CommonJS. */
function packagesLoadedBy(entry, then = '') {
  const script = `const loaded = await import('${entry}'); ${then};
    console.log(Object.keys((await import('node:module')).createRequire(process.cwd() + '/').cache).join());
    process.exit();`;
  const env = { TEMPORAL_ADDRESS: server.address };
  return execFileSync(process.execPath, ['--input-type=module', '-e', script], { env, encoding: 'utf8' });
}

test('longhaul/client loads no worker code, and a worker loads no tracing until it is asked to', () => {
  const WORKER_CODE = /@temporalio\/(worker|core-bridge|activity|workflow|testing)\/|webpack|@swc/;
  expect(packagesLoadedBy('longhaul/client', 'await (await loaded.connect()).isBatch("chore")')).not.toMatch(
    WORKER_CODE,
  );
  const agent = "(await import('longhaul')).defineAgent({ name: 'main' })";
  const byWorker = packagesLoadedBy('longhaul/worker', `await loaded.createWorker({ agents: [${agent}] })`);
  expect(byWorker).toMatch(WORKER_CODE);
  expect(byWorker).not.toMatch(/@opentelemetry\/(sdk|exporter)/);
});
