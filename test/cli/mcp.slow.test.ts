import { once } from 'node:events';
import { resolve } from 'node:path';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { sequence, text, toolCall } from '../../src/testing/index.js';
import { openProject, until } from '../embedded/project.js';
import { APPROVE, connectMcp, idOf, wordsOf } from '../support/mcp-client.js';

const CONFIG = `
  import { writeSync } from 'node:fs';
  import { defineAgent, defineTool, subagent, z } from 'longhaul';
  console.log('Loading the config');
  writeSync(1, 'Still loading');
  setInterval(() => {}, 1000);
  const refund = defineTool({ name: 'refund', description: 'Refund.', inputSchema: z.object({}), needsApproval: true, run: () => 'refunded' });
  export default [
    defineAgent({ name: 'probe', description: 'Handles tickets.', tools: [refund, subagent(defineAgent({ name: 'inner' }))] }),
    defineAgent({ name: 'tenant', context: z.object({ tenant: z.string() }) }),
  ];`;

let p;
const opened = [];
beforeAll(async () => {
  p = await openProject();
  p.write('longhaul.config.mjs', CONFIG);
  p.write('.env', 'FLAVOUR=mint\n');
});
afterAll(() => p.close());
afterEach(() => Promise.all(opened.splice(0).map(({ client }) => client.close())));

async function open({ args = [], env = p.env, era = 'legacy', ...options } = {}) {
  const command = [resolve('dist/cli/main.js'), 'mcp', '--wait', '50', ...args];
  const transport = new StdioClientTransport({
    command: process.execPath,
    args: command,
    cwd: p.dir,
    env,
    stderr: 'ignore',
  });
  opened.push(await connectMcp(transport, { era, ...options }));
  return opened.at(-1);
}

const playRefund = () => p.model.play(sequence([toolCall('refund', {}, 'toolu_m')], [text('All refunded.')]));

test('listing the tools starts nothing, and a call says why the service cannot start', async () => {
  const mcp = await open({ env: { ...p.env, ANTHROPIC_API_KEY: '' } });
  expect(await mcp.names()).toEqual(['probe', 'tenant', 'get_run', 'cancel_run']);
  expect((await p.json(['status'])).server).toBeNull();
  expect(wordsOf(await mcp.call('probe'))).toContain('ANTHROPIC_API_KEY');
});

test('a job outlives its client, and the calling model cannot approve it', async () => {
  playRefund();
  const first = await open();
  const started = await first.call('probe');
  await first.client.close();
  expect(wordsOf(started)).not.toContain('longhaul approve');
  const id = idOf(started);
  await p.cli(['approve', id, 'toolu_m']);
  expect(wordsOf(await (await open()).call('get_run', { id }))).toBe('All refunded.');
});

test('a task outlives every process, and polling it starts no worker that the user has stopped', async () => {
  playRefund();
  const user = { era: 'modern', hasTasks: true, respond: () => APPROVE };
  const first = await open(user);
  const { taskId } = await first.startTask('probe');
  await first.client.close();
  await p.cli(['down']);

  const { tasks } = await open(user);
  const inputRequests = await until(async () => (await tasks.get(taskId)).inputRequests);
  await p.cli(['down']);
  expect((await tasks.get(taskId)).inputRequests).toEqual(inputRequests);
  expect((await p.json(['status'])).worker).toBeNull();
  await tasks.update(taskId, { [Object.keys(inputRequests)[0]]: APPROVE });
  expect(wordsOf((await tasks.waitFor(taskId, { pollIntervalMs: 100 })).result)).toBe('All refunded.');
});

test.each(['legacy', 'modern'])('the user of a %s client approves in a form', async (era) => {
  playRefund();
  const mcp = await open({ era, respond: () => APPROVE });
  expect([wordsOf(await mcp.call('probe')), mcp.forms.length]).toEqual(['All refunded.', 1]);
});

test('a form that fails leaves the model with the id, and the request open', async () => {
  playRefund();
  const mcp = await open({ respond: () => Promise.reject(new Error('No screen')) });
  expect(await p.json(['show', idOf(await mcp.call('probe'))])).toMatchObject({ status: 'waiting' });
});

test('an agent that needs a context gets it from the command', async () => {
  p.model.play(sequence([text('Hello.')]));
  expect(wordsOf(await (await open()).call('tenant'))).toMatch(/context\.tenant[^]*longhaul mcp --context/);
  const mcp = await open({ args: ['--agent', 'tenant', '--context', '{"tenant":"acme"}', '--label', 'via=mcp'] });
  expect(await mcp.names()).toEqual(['tenant', 'get_run', 'cancel_run']);
  const { id } = (await mcp.call('tenant'))['_meta']['longhaul/run'];
  expect(await p.json(['show', id])).toMatchObject({ context: { tenant: 'acme' }, labels: { via: 'mcp' } });
});

test('standard output has only the protocol, and a client that leaves in the middle of a call cancels nothing', async () => {
  let release;
  p.model.play(() => new Promise((resolve) => (release = () => resolve([text('Done.')]))));
  const child = p.spawn(['mcp', '--label', 'left=early', '--wait', '50']);
  let stdout = '';
  child.stdout.on('data', (chunk) => (stdout += chunk));
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  const clientInfo = { name: 'test', version: '1' };
  send({ id: 1, method: 'initialize', params: { protocolVersion: '2025-06-18', capabilities: {}, clientInfo } });
  send({ id: 2, method: 'tools/call', params: { name: 'probe', arguments: { prompt: 'Go' } } });
  await until(() => release);
  send({ method: 'notifications/cancelled', params: { requestId: 2 } });
  child.stdin.end();
  const [code] = await once(child, 'close');
  expect([code, JSON.parse(stdout).id]).toEqual([0, 1]);
  release();
  const { id } = await until(async () => (await p.json(['list', '--label', 'left=early']))[0]);
  expect(await p.json(['show', id, '--follow'])).toMatchObject({ status: 'completed', text: 'Done.' });
});

test('a wrong call ends the command with its cause', async () => {
  p.write('broken.mjs', 'throw new Error("Oops");');
  const calls = [
    ['--agent', 'inner'],
    ['--config', 'broken.mjs'],
    ['--label', 'a b=c'],
  ];
  expect(await Promise.all(calls.map((args) => p.cli(['mcp', ...args])))).toEqual(
    ['one of: probe, tenant', 'Oops', 'labels are not valid'].map((words) => ({
      code: 2,
      stdout: '',
      stderr: expect.stringContaining(words),
    })),
  );
});

test("only mcp loads the protocol's library", async () => {
  p.write(
    'hook.mjs',
    `export function resolve(name, context, next) {
      if (name.startsWith('@modelcontextprotocol/server')) throw new Error('It was loaded');
      return next(name, context);
    }`,
  );
  p.write(
    'preload.mjs',
    `import { register } from 'node:module';
    register('./hook.mjs', import.meta.url);
    await import('longhaul/http');`,
  );
  const env = { NODE_OPTIONS: '--import ./preload.mjs' };
  expect(await p.cli(['--help'], env)).toMatchObject({ code: 0 });
  expect((await p.cli(['mcp'], env)).stderr).toContain('It was loaded');
});
