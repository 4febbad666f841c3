import { randomBytes } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import proto from '@temporalio/proto';
import { apiError, sequence, text, thinking, toolCall } from '../../../src/testing/index.js';
import { API_KEY, filesIn, until } from '../../embedded/project.js';
import { openFleet } from '../../support/fleet.js';

const WORD = 'confidential';
const [OLD, NEW, WRONG] = [0, 1, 2].map(() => randomBytes(32).toString('base64'));
const keyed = (...keys) => ({ LONGHAUL_ENCRYPTION_KEY: keys.join(',') });
const { History } = proto.temporal.api.history.v1;
const { DescribeWorkflowExecutionResponse: Description } = proto.temporal.api.workflowservice.v1;

const CONFIG = `
  import { existsSync } from 'node:fs';
  import { setTimeout as sleep } from 'node:timers/promises';
  import { defineAgent, defineTool, RetryableError, subagent } from 'longhaul';
  const tool = (name, run, more) =>
    defineTool({ name, description: '${WORD}', inputSchema: { type: 'object' }, run, ...more });
  const keys = () => [process.env.ANTHROPIC_API_KEY, process.env.TEMPORAL_API_KEY].join(' ');
  export default defineAgent({
    name: 'main',
    system: '${WORD} rules',
    onApproval() { throw new Error('${WORD} hook'); },
    tools: [
      subagent(defineAgent({ name: 'aide' })),
      tool('large', () => '${WORD} '.repeat(20_000)),
      tool('gated', () => 'never', { needsApproval: true }),
      tool('slow', async (_input, { attempt, progress }) => {
        if (attempt === 1) throw new RetryableError('${WORD} retry');
        progress('${WORD} progress');
        while (!existsSync('go')) await sleep(20);
        throw new Error('${WORD} failure');
      }, { retry: { initialInterval: '10ms' } }),
      tool('tell', (_input, { progress }) => (progress(keys()), keys())),
      tool('blurt', () => { throw new Error(keys()); }),
    ],
  });`;

async function openWithConfig(settings) {
  const fleet = await openFleet(settings);
  fleet.write('longhaul.config.mjs', CONFIG);
  return fleet;
}

/** Takes a run through everything that holds text, and gives what each place then holds. */
async function converse(fleet, settings) {
  const [worker, client] = await Promise.all([fleet.startWorker(settings), fleet.connect(settings)]);
  const input = { [WORD]: WORD };
  const [gated, ...calls] = ['gated', 'slow', 'large', WORD].map((name) => toolCall(name, input));
  fleet.model.play(
    sequence(
      apiError(529, 'overloaded_error', `${WORD} overload`, { headers: { 'retry-after-ms': '1' } }),
      [
        thinking(`${WORD} thought`),
        text(`${WORD} text`),
        ...calls,
        toolCall('aide', { prompt: `${WORD} task` }),
        gated,
      ],
      [text(`${WORD} answer of the aide`)],
      apiError(400, 'invalid_request_error', `${WORD} refusal`),
    ),
  );
  const run = await client.start('main', `${WORD} prompt`, { id: 'talk' });
  const describe = () => client.temporal.workflow.getHandle('talk').describe();
  await until(async () => JSON.stringify(await readHeartbeat(client, await describe())).includes(`${WORD} progress`));
  const { raw } = await describe();
  const [{ heartbeatDetails }] = raw.pendingActivities;
  fleet.write('go');
  const [{ callId }] = (await run.wait()).approvals;
  await run.send(`${WORD} message`);
  await run.reject(callId, `${WORD} reason`);
  const report = await run.wait();
  expect(report.error.message).toContain(`${WORD} refusal`);

  // The search lags, and the next worker checks its key on the runs that it shows as open.
  await until(async () => (await client.temporal.workflow.count("ExecutionStatus != 'Running'")).count >= 3);
  await worker.stop();
  const ids = [];
  for await (const { workflowId } of client.temporal.workflow.list()) ids.push(workflowId);
  expect(ids).toHaveLength(3);
  const histories = await Promise.all(ids.map((id) => client.temporal.workflow.getHandle(id).fetchHistory()));
  const bytes = (Message, value) => Buffer.from(Message.encode(value).finish()).toString('latin1');
  const { memo, searchAttributes } = raw.workflowExecutionInfo;
  expect(readdirSync(join(fleet.directory, 'payloads'))).not.toEqual([]);
  return {
    histories: histories.map((history) => bytes(History, history)).join(),
    heartbeat: bytes(Description, { pendingActivities: [{ heartbeatDetails }] }),
    summary: bytes(Description, { executionConfig: raw.executionConfig }),
    memo: bytes(Description, { workflowExecutionInfo: { memo } }),
    searchAttributes: bytes(Description, { workflowExecutionInfo: { searchAttributes } }),
    payloads: filesIn(join(fleet.directory, 'payloads')),
    database: filesIn(fleet.directory, /^temporal\.db/),
    log: worker.log,
    traces: Buffer.concat(fleet.exports).toString('latin1'),
  };
}

async function readHeartbeat({ temporal }, { raw }) {
  const [codec] = temporal.options.loadedDataConverter.payloadCodecs;
  const payloads = await codec.decode(raw.pendingActivities[0]?.heartbeatDetails?.payloads ?? []);
  return payloads.map(({ data }) => Buffer.from(data).toString());
}

const holding = (places, word) => Object.keys(places).filter((name) => places[name].includes(word));

describe('without a key', () => {
  let fleet;
  beforeAll(async () => (fleet = await openWithConfig()));
  afterAll(() => fleet.close());

  test('the conversation is in Temporal, but not in search attributes, logs or traces', async () => {
    const inTemporal = ['histories', 'heartbeat', 'summary', 'memo', 'payloads', 'database'];
    expect(holding(await converse(fleet, {}), WORD)).toEqual(inTemporal);
  });

  test('API keys reach no history, log, trace, export or disk, even from a tool or the API', async () => {
    const temporalKey = 'temporal-key-0123456789';
    const worker = await fleet.startWorker({ TEMPORAL_API_KEY: temporalKey, TEMPORAL_TLS: 'false' });
    const echo = apiError(401, 'authentication_error', `invalid x-api-key ${API_KEY}`);
    const overload = apiError(529, 'overloaded_error', API_KEY, { headers: { 'retry-after-ms': '1' } });
    fleet.model.play(sequence([toolCall('tell'), toolCall('blurt')], overload, echo));
    const report = await (await (await fleet.connect()).start('main', 'go', { id: 'keys' })).wait();
    expect(report.steps[0].calls[0].result).toBe('[redacted] [redacted]');
    await worker.stop();
    const exported = (await fleet.cli(['export', 'keys'])).stdout;
    const decoded = [...exported.matchAll(/"data": ?"([^"]+)"/g)].map(([, data]) => Buffer.from(data, 'base64'));
    const places = {
      export: exported + decoded.join(),
      disk: filesIn(fleet.directory),
      log: worker.log,
      traces: Buffer.concat(fleet.exports).toString('latin1'),
    };
    expect(holding(places, '[redacted]')).toEqual(['export', 'disk']);
    expect([holding(places, API_KEY), holding(places, temporalKey)]).toEqual([[], []]);
  });
});

describe('with a key', () => {
  let fleet;
  beforeAll(async () => (fleet = await openWithConfig()));
  afterAll(() => fleet.close());

  test('neither the conversation nor the key is anywhere', async () => {
    const places = await converse(fleet, keyed(OLD));
    expect([holding(places, WORD), holding(places, OLD)]).toEqual([[], []]);
    expect(holding(places, 'talk')).toEqual(expect.arrayContaining(['histories', 'database', 'log', 'traces']));
  });

  test('a reader with a wrong key or none is told so', async () => {
    await expect((await fleet.connect(keyed(WRONG))).get('talk').report()).rejects.toThrow(/KEY does not hold it/);
    await expect((await fleet.connect()).get('talk').resume()).rejects.toThrow(/KEY is not set/);
  });

  test('a worker with a wrong key harms no run, which goes on under a new key with the old one beside it', async () => {
    const stray = await fleet.startWorker(keyed(WRONG));
    const client = await fleet.connect(keyed(NEW, OLD));
    const run = client.get('talk');
    fleet.model.play(sequence());
    const resumed = run.resume();
    await until(() => stray.log.includes('LONGHAUL_ENCRYPTION_KEY does not hold it'));
    await stray.stop();
    await until(async () => (await client.temporal.workflow.count("ExecutionStatus = 'Running'")).count);
    await expect(fleet.startWorker()).rejects.toThrow(/Run talk is open.*KEY is not set/);

    await fleet.startWorker(keyed(NEW, OLD));
    await resumed;
    expect(await run.wait()).toMatchObject({ status: 'completed', text: 'done' });
    expect(JSON.stringify(fleet.model.requests[0].messages)).toContain(`${WORD} prompt`);
  });
});
