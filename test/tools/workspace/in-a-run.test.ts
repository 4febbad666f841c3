import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { defineAgent, subagent } from '../../../src/index.js';
import { replayAgent, sequence, text, textOf, toolCall, toolResults } from '../../../src/testing/index.js';
import { codeMode, readFile, workspace } from '../../../src/tools/index.js';
import { describeWithSandbox } from '../../support/sandbox.js';
import { startStack, until } from '../../support/stack.js';

const sh = (command) => [toolCall('run_command', { command })];
const resultsOf = ({ steps }) => steps.flatMap(({ calls }) => calls.map(({ result }) => result));

test('a tool of the same name beside a workspace is refused', () => {
  expect(() => defineAgent({ name: 'a', tools: [readFile(), workspace({ from: '.' })] })).toThrow(/"read_file"/);
});

describeWithSandbox('a run with a workspace', () => {
  const from = mkdtempSync(join(tmpdir(), 'longhaul-source-'));
  const helper = defineAgent({ name: 'helper', system: 'helper', tools: [workspace({ from })] });
  const coder = defineAgent({ name: 'coder', tools: [workspace({ from }), subagent(helper)] });
  const hasty = defineAgent({ name: 'hasty', tools: [workspace({ from: ({ folder }) => folder, timeout: '1s' })] });

  const verify = async (_, { workspace }) => (await workspace.exec('touch litter; test -e done')).code === 0;
  const careful = defineAgent({ name: 'careful', tools: [workspace({ from })], verify });
  const looping = defineAgent({ name: 'looping', tools: [codeMode({ tools: [workspace({ from })] })], verify });

  let s;
  beforeAll(async () => {
    mkdirSync(join(from, 'src'));
    writeFileSync(join(from, 'src/app.txt'), 'broken\n');
    s = await startStack([coder, hasty, careful, looping]);
  });
  afterAll(async () => {
    await s.close();
    rmSync(from, { recursive: true });
  });

  const start = (agent, replies, options) => (s.model.play(sequence(...replies)), s.client.start(agent, 'go', options));

  test('programs share a copy, and one that fails says which of its calls have changed it', async () => {
    const program = (code) => [toolCall('run_code', { code })];
    const run = await start(looping, [
      program('for (const command of ["ls", "echo one > done"]) await tools.run_command({ command }); null.crash'),
      program('await tools.run_command({ command: "echo two >> done" })'),
    ]);
    const [failure] = resultsOf(await s.settle(run));
    expect(failure).toMatch(/1 call changed the working folder:\nrun_command\(.*echo one.*\nThose changes stay.*$/);
    expect(String(await run.changes())).toContain('+one\n+two\n');
  });

  test('its tools and its commands share a copy, and its changes are a patch for each step', async () => {
    const edit = toolCall('edit_file', { path: join(from, 'src/app.txt'), old: 'broken', new: 'fixed' });
    const run = await start(coder, [
      [
        edit,
        ...sh('git init -q && git add . && git commit -qm one && cat src/app.txt; echo made > new.txt; ln -s /etc out'),
      ],
      [toolCall('read_file', { path: 'out/passwd' }), toolCall('search_files', { pattern: 'made' }), ...sh('rm out')],
    ]);
    const report = await run.wait();
    expect(resultsOf(report).slice(1, 4)).toEqual([
      'Exit code 0\n\nstdout:\nfixed\n',
      expect.stringMatching(/outside the folder/),
      expect.stringMatching(/new\.txt:1/),
    ]);
    expect([readFileSync(join(from, 'src/app.txt'), 'utf8'), readdirSync(from)]).toEqual(['broken\n', ['src']]);
    const paths = async (step) => (await run.changes({ step })).toString().match(/(?<=^\+\+\+ b\/).*/gm);
    expect([await paths(0), await paths(1), await paths()]).toEqual([
      null,
      ['new.txt', 'out', 'src/app.txt'],
      ['new.txt', 'src/app.txt'],
    ]);
    await expect(run.changes({ step: 9 })).rejects.toThrow(/from 0 to 3/);
    expect((await replayAgent(coder, run.export())).status).toBe('completed');
    await expect(replayAgent(coder, run.export(), { live: ['run_command'] })).rejects.toThrow(/no workspace/);
  });

  test('its shell is bash, and a file tool finds a name with an unusual space', async () => {
    const run = await start(coder, [
      sh(`false &>/dev/null && echo PASSED; cat <(echo {a,b}) | tee $'9\\xe2\\x80\\xafAM'`),
      [toolCall('edit_file', { path: '9 AM', old: 'a b', new: 'edited' })],
    ]);
    expect(resultsOf(await run.wait())[0]).toBe('Exit code 0\n\nstdout:\na b\n');
    expect((await run.changes()).toString()).toContain('+edited');
  });

  test.each([
    ['echo more >> log', undefined],
    ['echo same > log', 'Stuck'],
  ])('a command is a repeat only if it leaves the files the same: %s', async (command, error) => {
    const replies = Array.from({ length: 12 }, () => sh(command));
    expect((await (await start(coder, replies)).wait()).error?.type).toBe(error);
  });

  test('verify looks at the files, and leaves none behind', async () => {
    const run = await start(careful, [[text('Too early.')], sh('touch done; ls')]);
    const report = await run.wait();
    expect([report.text, resultsOf(report)]).toEqual(['done', ['Exit code 0\n\nstdout:\ndone\nsrc\n']]);
  });

  test('a command that a cancel cuts off has its effect once after a resume', async () => {
    const once = 'echo cut >> log; if [ ! -e /tmp/begun ]; then touch /tmp/begun; sleep 60; fi; cat log';
    const run = await start(coder, [sh(once)]);
    const directory = s.settings.workspaceDir;
    await until(() => readdirSync(directory).some((id) => existsSync(join(directory, id, 'scratch/begun'))));
    await run.cancel();
    await run.resume();
    expect(resultsOf(await run.wait())).toEqual(['Exit code 0\n\nstdout:\ncut\n']);
  });

  test('a command that times out is undone, and a folder may come from the context', async () => {
    // A second command would have to beat the same timeout, so a file tool looks instead.
    const replies = [sh('touch half; sleep 60'), [toolCall('list_files')]];
    const run = await start(hasty, replies, { context: { folder: from } });
    expect(resultsOf(await run.wait())).toEqual([
      expect.stringMatching(/stopped after 1 s/),
      expect.stringMatching(/^(\.git\/\n)?src\/\n$/),
    ]);
    const lost = await (await start(hasty, [], { context: { folder: join(from, 'none') } })).wait();
    expect([lost.error.type, s.model.requestCount]).toEqual(['InvalidAgent', 0]);
  });

  test('sub-agents share it, and a dry fork has the files of its step, theirs included', async () => {
    s.model.play((request) => {
      const done = toolResults(request).length;
      if (request.system) return done ? [text('ok')] : sh(`echo ${textOf(request.messages[0].content)} >> log`);
      if (done === 0) return ['a', 'b'].map((prompt) => toolCall('helper', { prompt }));
      return done === 2 ? sh('echo c >> log; cat log') : [text('done')];
    });
    const run = await s.client.start(coder, 'go');
    const expected = 'Exit code 0\n\nstdout:\na\nb\nc\n';
    expect(resultsOf(await run.wait()).at(-1)).toBe(expected);
    const fork = await run.fork({ step: 1, dry: true });
    expect((await fork.wait()).steps[1].calls[0]).toEqual(expect.not.objectContaining({ replayed: true }));
    expect(resultsOf(await fork.report()).at(-1)).toBe(expected);

    const count = () => readdirSync(s.settings.workspaceDir).length;
    const before = count();
    await run.delete();
    expect([before - count(), (await fork.changes()).toString()]).toEqual([1, expect.stringContaining('+a\n+b\n+c')]);
  });
});
