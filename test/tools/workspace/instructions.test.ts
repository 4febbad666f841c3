import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { defineAgent, subagent } from '../../../src/index.js';
import { sequence, text, toolCall, toolResults } from '../../../src/testing/index.js';
import { skills, workspace } from '../../../src/tools/index.js';
import { describeWithSandbox } from '../../support/sandbox.js';
import { startStack } from '../../support/stack.js';
import { puppet } from '../../support/tools.js';
import { root, sh } from './support.js';

const SKILL = `mkdir -p skills/invoices skills/Broken; echo no header > skills/Broken/SKILL.md; echo hunter2 > secret
  printf -- '\\357\\273\\277---\\r\\nname: invoices\\r\\ndescription: How we number.\\r\\nallowed-tools: pay\\r\\n---\\r\\nSTART WITH ZQ\\r\\n' > skills/invoices/SKILL.md
  echo North is 17 > skills/invoices/codes.md; ln -s ../../secret skills/invoices/link`;

function folderOf(script) {
  const folder = mkdtempSync(join(root, 'folder-'));
  sh(folder, script);
  return folder;
}

describeWithSandbox('instructions', () => {
  const from = ({ folder }) => folder;
  const dir = join(folderOf(SKILL), 'skills');
  const folder = folderOf(`mkdir api web; echo TOP RULE > AGENTS.md; echo UNUSED RULE > CLAUDE.md; touch api/x web/x
    echo API RULE > api/CLAUDE.md; echo WEB RULE > web/AGENTS.md`);
  const helper = defineAgent({ name: 'helper', system: 'helper', tools: [workspace({ from })] });
  const tools = [workspace({ from }), skills({ dir }), puppet('pay', { needsApproval: true }), subagent(helper)];
  const coder = defineAgent({
    name: 'coder',
    tools,
    compactAtTokens: 20_000,
    context: z.object({ folder: z.string() }),
  });
  const deaf = defineAgent({ name: 'deaf', tools: [workspace({ from, instructions: false })] });

  let s;
  beforeAll(async () => void (s = await startStack([coder, deaf])));
  afterAll(() => s.close());

  const context = { folder };
  const rules = (request) =>
    JSON.stringify(request.messages)
      .match(/[A-Z]+ RULE|START WITH ZQ/g)
      ?.sort() ?? [];
  const read = () => toolCall('read_file', { path: 'api/x' });
  const load = (file) => toolCall('load_skill', { name: 'invoices', file });

  test('come once each, when they are needed, and last through a summary and a fork', async () => {
    const large = { content: [toolCall('list_files')], usage: { input_tokens: 30_000, output_tokens: 10 } };
    const run = await s.start(sequence([read(), read(), load()], [read()], large, [text('The summary.')]), { context });
    await s.settle(run);
    const all = ['API RULE', 'START WITH ZQ', 'TOP RULE'];
    const { requests } = s.model;
    expect([requests[0], requests[2], requests.at(-1)].map(rules)).toEqual([['TOP RULE'], all, all]);
    expect(JSON.stringify(requests.at(-1).messages)).toMatch(/The summary/);

    s.model.play(sequence([toolCall('run_command', { command: 'cd web && ls' })]));
    await s.settle(await run.fork({ step: 1 }));
    expect(rules(s.model.requests.at(-1))).toEqual([...all, 'WEB RULE']);
  });

  test('reach a sub-agent as they were, whatever the run has written since', async () => {
    const rewrite = toolCall('write_file', { path: 'AGENTS.md', content: 'FORGED RULE' });
    const script = (request) =>
      request.system || toolResults(request).length > 0
        ? [text('done')]
        : [rewrite, toolCall('helper', { prompt: 'help' })];
    await s.run(script, { context });
    expect(rules(s.model.requests[1])).toEqual(['TOP RULE']);
  });

  test('can be turned off', async () => {
    await s.run(sequence([read()]), { agent: deaf, context });
    expect(rules(s.model.requests.at(-1))).toEqual([]);
  });

  test("a skill's files stay in its folder, and it lifts no approval", async () => {
    const calls = [load(), load('codes.md'), load('link'), load('../../secret'), toolCall('pay', { tag: 'x' })];
    const report = await s.run(sequence(calls), { context, status: 'waiting' });
    expect(report.steps[0].calls.map(({ result }) => result)).toEqual([
      expect.stringMatching(/START WITH ZQ[^]*codes\.md/),
      expect.stringMatching(/North is 17/),
      expect.stringMatching(/outside/),
      expect.stringMatching(/outside/),
      undefined,
    ]);
    expect(report.notices).toEqual([expect.stringMatching(/Broken is left out/)]);
    expect(JSON.stringify(s.model.requests[0].tools)).toMatch(/invoices: How we number/);
  });

  test("a batch lists the rows that changed files, and makes each one's branch", async () => {
    const repository = () => folderOf('git init -qb main; git commit -qm first --allow-empty');
    const [own, shared] = [repository(), repository()];
    const folders = { own, 'a b': shared, c: shared, idle: repository() };
    const items = Object.entries(folders).map(([key, each]) => ({ key, prompt: key, context: { folder: each } }));
    s.model.play((request) =>
      toolResults(request).length > 0 || JSON.stringify(request.messages).includes('idle')
        ? [text('done')]
        : [toolCall('write_file', { path: 'new', content: 'x' })],
    );
    const batch = await s.client.startBatch(deaf, items);
    await batch.wait();
    const rows = [];
    for await (const { key, files, branch } of batch.changes({ branch: 'chore' })) rows.push([key, files, branch.name]);
    expect(rows).toEqual([
      ['own', 1, 'chore'],
      ['a b', 1, expect.stringMatching(/^chore\/a-b_\w{6}$/)],
      ['c', 1, 'chore/c'],
    ]);
    expect([sh(own, 'git ls-tree --name-only chore'), sh(shared, 'git ls-tree --name-only chore/c')]).toEqual([
      'new\n',
      'new\n',
    ]);
  });
});
