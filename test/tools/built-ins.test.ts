import { readDirective } from '../../src/agent/returns.js';
import { defineTool } from '../../src/index.js';
import { assistant } from '../../src/tools/assistant.js';
import * as tools from '../../src/tools/index.js';
import { readPages, toolError, use } from './support.js';

const { getCurrentTime, queryDb, readFile, readResult, runCommand, sendEmail, sleep, webSearch } = tools;
const mail = { smtp: {}, from: 'bot@example.org' };

test('exactly the tools that change something need approval and are never repeated', () => {
  const needs = { memory: { dir: 'notes' }, queryDb: { file: 'a.db' }, searchDocs: { root: '.' }, sendEmail: mail };
  const { workspace: _workspace, codeMode: _codeMode, skills: _skills, ...single } = tools;
  const all = Object.entries(single).map(([name, factory]) => factory(needs[name]));
  const listNames = (holds) => all.filter((tool) => tool.kind && holds(tool)).map(({ name }) => name);
  const changing = new Set(['edit_file', 'run_command', 'send_email', 'write_file']);
  expect(new Set(listNames((tool) => tool.needsApproval({})))).toEqual(changing);
  expect(new Set(listNames((tool) => !tool.idempotent))).toEqual(new Set([...changing, 'memory']));
});

test('approval can be overridden, but not by accident', () => {
  const asks = (needsApproval) => runCommand({ needsApproval }).needsApproval({ command: 'ls' });
  expect([false, ({ command }) => command !== 'ls', undefined].map(asks)).toEqual([false, false, true]);
});

test.each([
  [() => queryDb(), /file is missing/],
  [() => readFile({ pageSize: 0 }), /pageSize must be/],
  [() => sendEmail({ ...mail, from: 'Shop' }), /"from" needs an address/],
  [() => sendEmail({ ...mail, allow: ['example.com'] }), /"allow" is a list/],
  [() => webSearch({ allowedDomains: [], blockedDomains: [] }), /not both/],
])('a wrong option is refused at definition (%#)', (define, message) => {
  expect(define).toThrow(message);
});

test('get_current_time gives this moment in the zone asked for', async () => {
  const { time, utc } = await use(getCurrentTime(), { timezone: 'Asia/Kathmandu' });
  expect(time).toMatch(/\+05:45$/);
  expect(new Date(time).toISOString()).toBe(utc.replace(/\.\d+/, '.000'));
  expect((await use(getCurrentTime({ timezone: 'UTC' }))).time).toMatch(/\+00:00$/);
  await expect(use(getCurrentTime(), { timezone: 'Mars' })).rejects.toMatchObject(toolError(/not a time zone/));
});

test('sleep asks the workflow for a timer of up to a year, in its turn', async () => {
  expect(readDirective(await use(sleep(), { seconds: 1.5 }))).toEqual({ type: 'sleep', seconds: 1.5 });
  expect(sleep().parallel).toBe(false);
  for (const seconds of [-1, 1e9]) await expect(use(sleep(), { seconds })).rejects.toThrow(/seconds/);
});

test('read_result pages through an earlier result', async () => {
  const context = { wholeResult: async (call) => call.repeat(10_000) };
  const pages = await readPages(readResult(), { call: '2:abc', length: 1e6 }, context);
  expect(pages.map(({ length }) => length)).toEqual([20_000, 20_000, 10_000]);
  expect(await use(readResult(), { call: 'abc', offset: 1, length: 4 }, context)).toMatch(/^bcab\n.*offset 5/);
});

test('web_search is a server tool with a cap on its uses', () => {
  const tool = { type: 'web_search_20250305', name: 'web_search', max_uses: 5, allowed_domains: ['example.com'] };
  expect(webSearch({ allowedDomains: ['example.com'] })).toEqual(tool);
});

test('the assistant changes nothing unasked', () => {
  const changing = assistant().tools.filter((tool) => !tool.idempotent);
  expect(changing.map((tool) => [tool.name, tool.needsApproval({})])).toEqual([['run_command', true]]);
});

test('a built-in that is spread into another tool stays public, unless it gets another body', () => {
  const copy = (changes) => defineTool({ ...getCurrentTime(), ...changes });
  expect([copy({ needsApproval: true }).isPublic, copy({ run: () => 'mine' }).isPublic]).toEqual([true, undefined]);
  expect(defineTool({ ...tools.fetchUrl(), name: 'browse' })).toMatchObject({
    untrusted: true,
    localFields: ['offset'],
  });
});
