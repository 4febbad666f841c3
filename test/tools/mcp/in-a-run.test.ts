import { defineAgent, mcpServer } from '../../../src/index.js';
import { replayAgent, sequence, toolCall } from '../../../src/testing/index.js';
import { startStack } from '../../support/stack.js';

const args = ['test/tools/mcp/awkward-server.mjs'];
const agents = [
  defineAgent({
    name: 'main',
    tools: [mcpServer({ name: 's', command: process.execPath, args, needsApproval: false })],
  }),
  defineAgent({ name: 'stranded', tools: [mcpServer({ name: 'gone', command: 'no-such-mcp-server' })] }),
];

let stack;
beforeAll(async () => (stack = await startStack(agents)));
afterAll(() => stack.close());

test('a run goes on after its MCP server crashes, and does not repeat the call', async () => {
  const report = await stack.run(sequence([toolCall('s__files_read')], [toolCall('s__crash')], [toolCall('s__state')]));
  const [read, crash, state] = report.steps.flatMap((step) => step.calls);
  expect(JSON.parse(read.result).name).toBe('files.read');
  expect(crash).toMatchObject({ interrupted: true, isError: true });
  expect(JSON.parse(state.result)).toMatchObject({ lists: 0, calls: ['state'] });
});

test('a run whose server cannot start fails, and says why', async () => {
  const { error } = await stack.run(sequence(), { agent: 'stranded', status: 'failed' });
  expect(error).toEqual({ type: 'Unavailable', message: expect.stringContaining('no-such-mcp-server') });
});

test('a run with MCP tools serves as a regression test, which starts the server only for a live tool', async () => {
  const run = stack.client.get((await stack.run(sequence([toolCall('s__files_read')]))).id);
  const agent = defineAgent({ name: 'main', tools: [mcpServer({ name: 's', command: 'no-such-mcp-server' })] });
  expect((await replayAgent(agent, run.export())).status).toBe('completed');
  expect((await replayAgent(agents[0], run.export(), { live: ['s__files_read'] })).status).toBe('completed');
});
