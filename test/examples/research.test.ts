import { resolve } from 'node:path';
import { openProject } from '../embedded/project.js';

let project;
beforeAll(async () => (project = await openProject({ ANTHROPIC_API_KEY: undefined })));
afterAll(() => project.close());

test('the research example joins the database, the handbook and an MCP server in one run, without a key', async () => {
  const config = resolve('examples/research/scripted.config.ts');
  const { steps, text } = await project.json(['run', 'Should we recall anything?', '--config', config]);
  expect(steps.map(({ calls }) => calls.map(({ name }) => name))).toEqual([
    ['query_db', 'search_docs'],
    ['tickets__read_text_file'],
    [],
  ]);
  expect(text).toMatch(/^A scripted model.*K-12\W+(percent_returned\W+)?14.*recalls\.md.*10%.*boiling water/s);
});
