import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Client, Connection } from '@temporalio/client';
import { connect } from '../../src/client/index.js';
import { openConnection } from '../../src/history/connection.js';
import { dataConverterFor } from '../../src/history/payloads/converter.js';
import { RunReader } from '../../src/history/reader.js';
import { approvalKeyPath, approvalVerifier } from '../../src/settings/approval-proof.js';
import { settingsFrom } from '../../src/settings/settings.js';
import { sequence, toolCall } from '../../src/testing/index.js';
import { openProject, until } from './project.js';

const CONFIG = `
  import { defineAgent, defineTool } from 'longhaul';
  const pay = defineTool({ name: 'pay', description: 'pay', inputSchema: { type: 'object' }, needsApproval: true, run: () => 'paid' });
  export default defineAgent({ name: 'main', tools: [pay] });`;
const DECISION = { callId: 'toolu_1', approved: true };
let project, settings, server, connection, raw, client;

beforeAll(async () => {
  project = await openProject({ LONGHAUL_ENCRYPTION_KEY: randomBytes(32).toString('base64') });
  project.write('longhaul.config.mjs', CONFIG);
  ({ server } = await project.json(['up']));
  settings = settingsFrom(project.env, { home: join(project.dir, '.longhaul') });
  connection = openConnection({ address: server.address });
  raw = new Client({ connection, dataConverter: dataConverterFor(settings) });
  client = await connect({ client: raw });
});
afterAll(async () => {
  await connection?.close();
  await project.close();
});

async function signalFromUi(id) {
  const base64 = (text) => Buffer.from(text).toString('base64');
  const payloads = [{ metadata: { encoding: base64('json/plain') }, data: base64(JSON.stringify(DECISION)) }];
  const api = `${server.ui}/api/v1`;
  const cookie = (await fetch(`${api}/settings`)).headers.get('set-cookie').split(';')[0];
  const response = await fetch(`${api}/namespaces/default/workflows/${encodeURIComponent(id)}/signal/decision`, {
    method: 'POST',
    headers: { cookie, 'x-csrf-token': cookie.split('=')[1], 'content-type': 'application/json' },
    body: JSON.stringify({ input: { payloads } }),
  });
  expect(response.status).toBe(200);
}

test.each([
  ['the command', (id) => project.json(['approve', id, DECISION.callId])],
  ['a client of your own', (id) => client.get(id).approve(DECISION.callId)],
  ['a raw signal', (id) => raw.workflow.getHandle(id).signal('decision', DECISION)],
  ['the UI', signalFromUi],
])('an approval through %s carries a proof', async (way, approve) => {
  project.model.play(sequence([toolCall('pay', { cents: 5 }, DECISION.callId)]));
  const run = await client.start('main', 'go', { id: `pay/${way}` });
  await run.wait();
  await approve(run.id);
  expect(await project.results(run.id)).toEqual(['paid']);
  const { log } = (await new RunReader(raw, run.id).snapshot()).current;
  const { proof } = log.find(({ entry }) => entry.type === 'decided').entry;
  const call = { runId: run.id, callId: DECISION.callId, tool: 'pay', input: { cents: 5 } };
  expect(approvalVerifier(settings)(call, proof)).toBe(true);
});

test("an approval at the server's own port has no proof, so the call asks again", async () => {
  project.model.play(sequence([toolCall('pay', {}, DECISION.callId)]));
  const run = await client.start('main', 'go');
  await run.wait();
  const direct = Connection.lazy({ address: `127.0.0.1:${JSON.parse(project.read('.longhaul/ports.json')).direct}` });
  await new Client({ connection: direct }).workflow.getHandle(run.id).signal('decision', DECISION);
  await direct.close();
  await until(async () => (await run.report()).approvals[0]?.callId === `${DECISION.callId}#2`);
  expect((await run.report()).steps[0].calls[0].result).toBeUndefined();
});

test('the key is private', () => {
  expect(statSync(approvalKeyPath(settings.home)).mode & 0o777).toBe(0o600);
});

(process.getuid() === 0 ? describe : describe.skip)('with root, to act as a second user', () => {
  test('another user is refused at both addresses', async () => {
    const code = `
    const session = require('node:http2').connect('http://${server.address}');
    const path = '/temporal.api.workflowservice.v1.WorkflowService/GetSystemInfo';
    session.request({ ':method': 'POST', ':path': path }).end().on('response', async (headers) => {
      console.log(headers['grpc-status'], (await fetch('${server.ui}')).status);
      process.exit();
    });`;
    const { stdout } = await promisify(execFile)(process.execPath, ['-e', code], { uid: 65534, cwd: '/', env: {} });
    expect(stdout.trim()).toBe('7 403');
  });
});
