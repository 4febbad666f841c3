import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import Anthropic from '@anthropic-ai/sdk';
import { defineAgent } from '../../src/agent/agent.js';
import { runCall } from '../../src/calls/call.js';
import { prepareCall } from '../../src/calls/prepare.js';
import { toChatRequest } from '../../src/model/openai/request.js';
import { startScriptedModel } from '../../src/testing/scripted-model.js';
import { memory } from '../../src/tools/index.js';
import { plainAttempt } from '../support/attempt.js';
import { cleanUp, folderWith, toolError, use } from './support.js';

const path = '/memories/a.md';

test('each context has its own notes, and changes made at once all stay', async () => {
  const base = folderWith();
  const call = (context, input) => use(memory({ dir: (name) => join(base, name) }), input, { context });
  await call('ann', { command: 'create', path, file_text: '' });
  const insert = (insert_text) => call('ann', { command: 'insert', path, insert_line: 0, insert_text });
  await Promise.all(['1', '2', '3', '4'].map(insert));
  expect(
    readFileSync(join(base, 'ann', path), 'utf8')
      .split('\n')
      .sort(),
  ).toEqual(['', '1', '2', '3', '4']);
  await expect(call('bob', { command: 'view', path })).rejects.toMatchObject(toolError(/does not exist/));
});

test('nothing leads out of the notes', async () => {
  const dir = folderWith({ 'memories/a.md': 'note', 'other/b': 'outside' });
  symlinkSync(join(dir, 'other'), join(dir, 'memories/link'));
  execFileSync('mkfifo', [join(dir, 'memories/pipe')]);
  for (const input of [
    { command: 'view', path: '/memories/../other/b' },
    { command: 'view', path: '/memories/link/b' },
    { command: 'view', path: '/memories/pipe' },
    { command: 'create', path: '/memories/link/c', file_text: '' },
    { command: 'rename', old_path: path, new_path: '/memories/../c' },
    { command: 'delete', path: '/memories/link/b' },
    { command: 'delete', path: '/memories' },
  ]) {
    await expect(use(memory({ dir }), input)).rejects.toMatchObject({ name: 'ToolError' });
  }
  expect(readdirSync(join(dir, 'other'))).toEqual(['b']);
  await expect(use(memory({ dir }), { command: 'create', path })).rejects.toThrow(/file_text/);
  await expect(use(memory({ dir }), { command: 'view', path: '/memoriesa.md' })).rejects.toThrow(/starts with/);
});

test('only a view may be repeated, or run unasked in a fork', async () => {
  const agent = defineAgent({ name: 'agent', tools: [memory({ dir: folderWith({}) })] });
  const judge = async (command) => {
    const task = { name: 'memory', input: { command, path }, idempotent: false, guard: 'fork' };
    const { idempotent } = await prepareCall(task, [agent]);
    return [idempotent, (await runCall(task, [agent], plainAttempt({ fence: async () => {} }))).reason];
  };
  expect(await judge('view')).toEqual([true, undefined]);
  expect(await judge('delete')).toEqual([false, 'fork']);
});

test('the scripted model takes its definition, and an OpenAI-style server gets a function', async () => {
  const tools = [memory({ dir: 'notes' }).definition];
  const request = { model: 'claude-sonnet-4-5', max_tokens: 9, messages: [{ role: 'user', content: 'Hi' }], tools };
  const model = await startScriptedModel(() => [{ type: 'text', text: 'Hello' }]);
  cleanUp(() => model.close());
  await new Anthropic({ baseURL: model.url, apiKey: 'scripted' }).messages.create(request);
  const { parameters } = toChatRequest(request, {}).tools[0].function;
  expect(parameters).toMatchObject({ required: ['command'], properties: { new_path: { type: 'string' } } });
  expect(parameters.properties.command.enum).toHaveLength(6);
});
