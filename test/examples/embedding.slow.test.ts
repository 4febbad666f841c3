import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { text, textOf, toolCall, toolResults } from '../../src/testing/index.js';
import { openFleet } from '../support/fleet.js';
import { until } from '../support/until.js';

const ANSWER = 'It is {"status":"shipped","arrives":"Friday"}';
let fleet;

beforeAll(async () => {
  fleet = await openFleet({ LONGHAUL_PAYLOAD_DIR: '' });
  fleet.model.play((request) => {
    const [order] = toolResults(request);
    return [order ? text(`It is ${textOf(order.content)}`) : toolCall('look_up_order', { id: 'A-17' })];
  });
});
afterAll(() => fleet.close());

async function printedBy(example) {
  const args = ['--import', 'tsx', `examples/embedding/${example}.ts`];
  const { stdout } = await promisify(execFile)(process.execPath, args, { env: fleet.env, timeout: 100_000 });
  return stdout.replace(/ticket-[\w-]+/g, 'TICKET');
}

test('createWorker serves an agent in the process of its client', async () => {
  expect(await printedBy('create-worker')).toBe(`${ANSWER}\n`);
});

test("agentPlugin serves an agent beside the application's workflow and activity", async () => {
  expect(await printedBy('plugin')).toBe(`Posted on TICKET: We are looking into it.\n${ANSWER}\n`);
});

test("agentRun is a child of the application's workflow, and reads like any run", async () => {
  expect(await printedBy('child-workflow')).toBe(`Posted on TICKET: ${ANSWER}\n`);
  const client = await fleet.connect();
  const { id } = await until(async () => (await client.list()).find((run) => run.id.endsWith('-answer')));
  expect(await client.get(id).report()).toMatchObject({ agent: 'support', status: 'completed', text: ANSWER });
});
