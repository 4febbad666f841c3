import { connect } from '../../../src/client/index.js';
import { connectService } from '../../../src/client/service/connection.js';
import { findIndexes } from '../../../src/history/search.js';
import { defineAgent } from '../../../src/index.js';
import { settingsFrom } from '../../../src/settings/settings.js';
import { sequence, toolCall, toolResults } from '../../../src/testing/index.js';
import { createWorker } from '../../../src/worker.js';
import { startStack, until } from '../../support/stack.js';
import { puppet } from '../../support/tools.js';
import { issueCertificates, openTlsGateway } from './tls-gateway.js';

const KEY = 'temporal-api-key-0123456789';
const agents = [defineAgent({ name: 'main', tools: [puppet('act'), puppet('ask', { needsApproval: true })] })];
let stack, certificatePath;

beforeAll(async () => {
  stack = await startStack(agents);
  await stack.stopWorkers();
  certificatePath = issueCertificates(stack.home, 'ca', ['server', 'client']);
  issueCertificates(stack.home, 'other-ca', []);
});
afterAll(() => stack.close());

/** Gives `use` a client while a worker serves, both connected by these settings alone. */
async function withService(env, use) {
  const settings = settingsFrom(env);
  const service = await connectService(settings);
  const client = await connect({ client: service.temporal });
  const worker = await createWorker({ agents, settings });
  return worker.runUntil(() => use(client)).finally(service.close);
}

const trusting = ({ address }) => ({
  TEMPORAL_ADDRESS: address,
  TEMPORAL_TLS_SERVER_CA_CERT_PATH: certificatePath('ca.pem'),
  TEMPORAL_TLS_SERVER_NAME: 'server.test',
});
const certificate = () => ({
  TEMPORAL_TLS_CLIENT_CERT_PATH: certificatePath('client.pem'),
  TEMPORAL_TLS_CLIENT_KEY_PATH: certificatePath('client.key'),
});

test.each([
  ['TLS', {}, () => ({})],
  ['mutual TLS', { mutual: true }, certificate],
  ['an API key', { apiKey: KEY }, () => ({ TEMPORAL_API_KEY: KEY })],
])('a client and a worker carry out a run over %s', async (_name, demands, credentials) => {
  const gateway = await openTlsGateway(stack.server.address, certificatePath, demands);
  stack.model.play(sequence([toolCall('act', { tag: 'remote' })]));
  const env = { ...trusting(gateway), ...credentials() };
  const report = await withService(env, async (client) => (await client.start('main', 'go')).wait()).finally(() =>
    gateway.close(),
  );
  expect(report).toMatchObject({ status: 'completed', steps: [{ calls: [{ result: 'remote ok' }] }, {}] });
  // The last records that a tool has started. Its activity sends that through a client of its own.
  const methods = ['StartWorkflowExecution', 'RespondWorkflowTaskCompleted', 'RecordActivityTaskHeartbeat'];
  expect([...gateway.methods]).toEqual(expect.arrayContaining(methods));
});

test.concurrent.each([
  ['a server that another authority signed', {}, 'TEMPORAL_TLS_SERVER_CA_CERT_PATH', 'other-ca.pem', /certificate/i],
  ['a server under another name', {}, 'TEMPORAL_TLS_SERVER_NAME', 'other.test', /certificate/i],
  ['a missing client certificate', { mutual: true }, 'TEMPORAL_TLS', 'true', /certificate/i],
  ['a wrong API key', { apiKey: KEY }, 'TEMPORAL_API_KEY', 'not-the-key', /unauthorized/],
])('%s is an error for a client and a worker', async (_name, demands, name, value, reason) => {
  const gateway = await openTlsGateway(stack.server.address, certificatePath, demands);
  const settings = settingsFrom({
    ...trusting(gateway),
    [name]: name.endsWith('_PATH') ? certificatePath(value) : value,
  });
  const tries = await Promise.allSettled([connectService(settings), createWorker({ agents, settings })]);
  gateway.close();
  const error = { name: 'UsageError', message: expect.stringMatching(reason) };
  expect(tries).toMatchObject([{ reason: error }, { reason: error }]);
  expect(tries.map((each) => each.reason.message).join()).not.toContain('not-the-key');
  expect(gateway.methods.size).toBe(0);
});

test('in a namespace without our search attributes, runs wait, are found and finish', async () => {
  const namespace = 'bare';
  const retention = { seconds: 86_400 };
  await stack.temporal.workflowService.registerNamespace({ namespace, workflowExecutionRetentionPeriod: retention });
  await until(() => stack.temporal.workflowService.countWorkflowExecutions({ namespace }).catch(() => false));
  stack.model.play((request) => sequence([toolCall('ask', { tag: 'bare' })])(request, toolResults(request).length));
  await withService({ TEMPORAL_ADDRESS: stack.server.address, TEMPORAL_NAMESPACE: namespace }, async (client) => {
    expect(await findIndexes(client.temporal)).toEqual({ searchable: false, indexesLabels: false });
    const labels = { user: 'u1' };
    const run = await client.start('main', 'go', { labels });
    const { runId, callId } = await until(async () => (await client.approvals({ agent: 'main', labels }))[0]);
    expect(await client.list({ labels: { user: 'u2' } })).toEqual([]);
    expect([runId, await client.list({ agent: 'other' })]).toEqual([run.id, []]);
    await run.approve(callId);
    expect(await run.wait()).toMatchObject({ status: 'completed', text: 'done' });
  });
});
