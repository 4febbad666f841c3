import { z } from 'zod';
import { replayAgent } from '../../src/testing/index.js';
import { agents } from '../histories/scenarios.js';
import { tries } from '../support/tools.js';

const named = (name) => agents.find((agent) => agent.name === name);
const withTool = (agent, change) => ({ ...agent, tools: [{ ...agent.tools[0], ...change }] });
const check = (agent, history, options = {}) =>
  replayAgent(agent, `test/histories/${history}.json`, { dataConverter: {}, ...options });
const [look, refund, lead] = ['look', 'refund', 'lead'].map(named);

beforeEach(() => (tries.length = 0));

test.each([
  ['plain', 'plain-turn'],
  ['look', 'error-results'],
  ['look', 'compaction'],
  ['look', 'fork'],
  ['look', 'resume'],
  ['sleep', 'sleep'],
  ['lead', 'sub-agent'],
  ['typed', 'typed-answer'],
])('the unchanged agent %s passes %s, and no tool runs', async (name, history) => {
  expect([(await check(named(name), history)).status, tries]).toEqual(['completed', []]);
});

test('a live tool runs, in a sub-agent too, and its errors are compared like results', async () => {
  await check(lead, 'sub-agent', { live: ['refund'] });
  await check(look, 'error-results', { live: ['look'] });
  expect(tries.map(({ attempt }) => attempt)).toEqual([1, 3]);
});

test('a call that a person rejected does not run, and a live tool that never ran is no pass', async () => {
  await expect(check(refund, 'rejection', { live: ['refund'] })).rejects.toThrow(/no result from the body of refund/);
  expect(tries).toEqual([]);
});

test.each([
  ['system prompt', { ...look, system: 'Be terse.' }, 'resume', /request for step 2, in system:[^]*Be terse/],
  ['model', { ...look, model: 'claude-opus-5-5' }, 'budget', /step 1, in model:[^]*now: +"claude-opus-5-5"/],
  ['set of tools', { ...look, tools: [] }, 'budget', /in tools\[0\]:[^]*now: +\(nothing\)/],
  ['threshold for a summary', { ...look, compactAtTokens: 9000 }, 'compaction', /step 2[^]*a summary[^]*a step/],
  ['result', withTool(look, { run: () => 'new' }), 'budget', /call_1 of look in step 1[^]*"x ok"\n +now: +"new"/],
  ['validation', withTool(look, { parse: () => Promise.reject(new Error('No x')) }), 'budget', /Invalid input.*No x/],
  ['approval rule', withTool(refund, { needsApproval: () => false }), 'approval', /needs approval:[^]*true[^]*false/],
  [
    "sub-agent's prompt",
    withTool(lead, { subagent: { ...lead.tools[0].subagent, system: 'New.' } }),
    'sub-agent',
    /the run sub-agent\/1\.1.* in system/,
  ],
  [
    'output check',
    { ...named('typed'), output: z.object({ degrees: z.number().refine((n) => n < 30, 'Too warm') }) },
    'typed-answer',
    /answer in step 2[^]*Too warm/,
  ],
])('a changed %s fails with the difference', async (_, agent, history, message) => {
  await expect(check(agent, history, { live: ['look'] })).rejects.toThrow(message);
});

test('an ignored part of the request may change', async () => {
  const report = await check({ ...look, system: 'Be terse.' }, 'budget', { ignore: ['system'] });
  expect(report.error.type).toBe('BudgetExceeded');
});
