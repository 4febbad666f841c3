import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { prebuiltBundle } from '../../src/common/dist.js';
import { randomPort } from '../../src/embedded/server/ports.js';
import { apiError, sequence, text, toolCall } from '../../src/testing/index.js';
import { config, until } from '../embedded/project.js';
import { openFleet } from '../support/fleet.js';

const usage = { input_tokens: 1000, output_tokens: 200 };
const script = () =>
  sequence(
    { content: [toolCall('say', {}, 'call_1'), toolCall('fail', {}, 'call_2')], usage },
    { content: [text('Done.')], usage },
  );

let fleet, client, worker, health, metrics;

beforeAll(async () => {
  [health, metrics] = [await randomPort(), await randomPort()];
  fleet = await openFleet({ OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json', OTEL_BSP_SCHEDULE_DELAY: '20' });
  const boss = "defineAgent({ name: 'boss', tools: [subagent(main)] })";
  fleet.write('main.mjs', config());
  fleet.write(
    'longhaul.config.mjs',
    `import { defineAgent, subagent } from 'longhaul'; import main from './main.mjs'; export default [main, ${boss}];`,
  );
  worker = await fleet.startWorker({ LONGHAUL_HEALTH_ADDRESS: health, LONGHAUL_METRICS_ADDRESS: metrics });
  client = await fleet.connect();
});
afterAll(() => fleet.close());

async function run(id, played = script(), agent = 'main') {
  fleet.model.play(played);
  return (await client.start(agent, 'go', { id })).wait();
}

const readAttributes = ({ attributes }) =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));
const allSpans = () =>
  fleet.exports
    .flatMap((body) => JSON.parse(body).resourceSpans)
    .flatMap(({ scopeSpans }) => scopeSpans.flatMap(({ spans }) => spans))
    .map((span) => ({ ...span, values: readAttributes(span) }));
const findSpans = (id) => allSpans().filter(({ values }) => values['longhaul.run.id'] === id);
const awaitRunSpan = (id) => until(() => findSpans(id).find(({ name }) => name === 'run'));

function toTree(span) {
  const children = allSpans().filter((each) => each.parentSpanId === span.spanId && each.traceId === span.traceId);
  const name = [span.name, span.values['error.type']].filter(Boolean).join(' failed: ');
  return children.length > 0 ? { [name]: children.map(toTree) } : name;
}

const TREE = { run: [{ step: ['model', 'call say', 'call fail failed: ToolError'] }, { step: ['model'] }] };
const get = (port, path) => fetch(`http://127.0.0.1:${port}${path}`);
const fetchHistory = (id) => client.temporal.workflow.getHandle(id).fetchHistory();
/** A workflow task that waits a second for its worker is scheduled again, so only its completion counts. */
const listEventTypes = ({ events }) =>
  events
    .filter((event) => !event.workflowTaskScheduledEventAttributes && !event.workflowTaskTimedOutEventAttributes)
    .filter((event) => !event.workflowTaskStartedEventAttributes)
    .map((event) => event.eventType);

test('tokens and cost are among the metrics of Temporal', async () => {
  const report = await run('first');
  const page = await (await get(metrics, '/metrics')).text();
  const count = (name) => Number(new RegExp(`^${name}\\{.*agent="main".*\\} (\\d+)$`, 'm').exec(page)?.[1]);
  expect([count('longhaul_input_tokens'), count('longhaul_output_tokens')]).toEqual([2000, 400]);
  expect(count('longhaul_cost_microdollars') / 1e6).toBeCloseTo(report.usage.usd, 5);
  expect(page).toMatch(/^temporal_activity_execution_latency_count\{/m);
});

test('log lines name the run, the step and the call', async () => {
  await until(() => worker.log.includes('An execution ended'));
  const lines = worker.log.trim().split('\n');
  expect(lines.map((line) => JSON.parse(line)).filter(({ runId }) => runId === 'first')).toMatchObject([
    { msg: 'A model request ended', step: 1, inputTokens: 1000 },
    { msg: 'A call ended', step: 1, callId: 'call_1', tool: 'say', outcome: 'result' },
    { level: 'warn', step: 1, callId: 'call_2', tool: 'fail', error: { type: 'ToolError' } },
    { msg: 'A model request ended', step: 2 },
    { msg: 'An execution ended', status: 'completed' },
  ]);
});

test('a trace goes from run to step to call', async () => {
  expect(toTree(await awaitRunSpan('first'))).toEqual(TREE);
  expect(findSpans('first')[0].values).toMatchObject({ 'gen_ai.usage.input_tokens': 1000 });
  await run('refused', sequence(apiError(401, 'authentication_error', 'no')));
  expect(Object.keys(toTree(await awaitRunSpan('refused')))).toEqual(['run failed: Authentication']);
});

test("a sub-agent's trace links to the step that called it", async () => {
  await run('boss', sequence([toolCall('main', { prompt: 'help' })]), 'boss');
  await awaitRunSpan('boss');
  const [{ links }] = allSpans().filter((span) => span.links.length > 0);
  expect(links).toMatchObject([{ spanId: findSpans('boss').find(({ name }) => name === 'step').spanId }]);
});

test.concurrent.each(['LONGHAUL_HEALTH_ADDRESS', 'LONGHAUL_METRICS_ADDRESS'])(
  'a port in %s that is taken is named',
  async (name) => {
    const { code, stderr } = await fleet.cli(['worker'], { [name]: health });
    expect([code, stderr]).toEqual([2, expect.stringContaining(`Cannot listen on ${name}`)]);
  },
);

test('a draining worker is live but not ready, and the run stays one trace across workers', async () => {
  // A stall of the service makes the worker unready for a moment.
  await until(async () => (await get(health, '/ready')).status === 200);
  fleet.model.play(sequence([toolCall('say')], [toolCall('hold')]));
  const handle = await client.start('main', 'go', { id: 'moved' });
  await until(() => fleet.read('starts'));
  const stopped = worker.stop();
  await until(async () => {
    const ready = await get(health, '/ready');
    return ready.status === 503 && (await ready.json()).status === 'stopping';
  });
  expect((await get(health, '/live')).status).toBe(200);
  fleet.write('go');
  await stopped;
  worker = await fleet.startWorker();
  await handle.wait();
  const steps = [{ step: ['model', 'call say'] }, { step: ['model', 'call hold'] }, { step: ['model'] }];
  expect(toTree(await awaitRunSpan('moved'))).toEqual({ run: steps });
  await worker.stop();
});

test('tracing leaves history as it is without it, and a replay has nothing to say', async () => {
  worker = await fleet.startWorker({ OTEL_SDK_DISABLED: 'true', LONGHAUL_HEALTH_ADDRESS: health });
  await run('untraced');
  const [traced, untraced] = await Promise.all(['first', 'untraced'].map(fetchHistory));
  expect(listEventTypes(traced)).toEqual(listEventTypes(untraced));
  const complaints = [];
  Runtime.install({ logger: new DefaultLogger('ERROR', (entry) => complaints.push(entry.message)) });
  await Worker.runReplayHistory({ workflowBundle: prebuiltBundle() }, traced, 'first');
  expect([complaints, findSpans('untraced')]).toEqual([[], []]);
});

test('a worker whose service is down is live but not ready', async () => {
  await fleet.server.stop();
  const ready = await get(health, '/ready');
  expect([ready.status, await ready.json()]).toEqual([503, { status: 'service unreachable' }]);
  expect((await get(health, '/live')).status).toBe(200);
});
