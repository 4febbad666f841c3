import { resolve } from 'node:path';
import { openProject, until } from '../embedded/project.js';

let project;
beforeAll(async () => (project = await openProject({ ANTHROPIC_API_KEY: undefined })));
afterAll(() => project.close());

test('the research example has every ticket read by a sub-agent and asks before a recall, without a key', async () => {
  const config = resolve('examples/research/scripted.config.ts');
  await project.json(['run', 'Should we recall anything?', '--id', 'recall', '--config', config, '--detach']);
  const approvals = await until(() => project.json(['approvals']).then((all) => all.length > 0 && all));
  expect(approvals).toMatchObject([{ tool: 'recall', input: { batch: 'K-12', evidence: { length: 4 } } }]);
  await project.json(['approve', 'recall', approvals[0].callId]);
  const { steps, text } = await project.json(['show', 'recall', '--follow']);
  expect(steps[0].calls[0].program.calls.map(({ name }) => name).join(' ')).toMatch(/^tickets( reader){24} recall$/);
  expect(text).toMatch(/^A script wrote this.*5 of 24 tickets.*K-12 is recalled/s);
});
