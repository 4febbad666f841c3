import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { findTemporalBinary } from '../../../src/embedded/index.js';
import { dataConverterFor } from '../../../src/history/payloads/converter.js';
import { replay } from '../../../src/history/replay/index.js';
import { defineAgent, subagent } from '../../../src/index.js';
import { apiError, replayAgent, sequence, text, toolCall } from '../../../src/testing/index.js';
import { startStack } from '../../support/stack.js';
import { puppet, tries } from '../../support/tools.js';

const tools = [puppet('look', { idempotent: true })];
const helper = defineAgent({ name: 'helper', tools });
const agent = defineAgent({ name: 'main', tools: [...tools, subagent(helper)], compactAtTokens: 700_000 });
const badKey = apiError(401, 'authentication_error', 'API key is invalid.');

let s, keyOnly, run, file;
beforeAll(async () => {
  s = await startStack([agent], { env: { LONGHAUL_ENCRYPTION_KEY: randomBytes(32).toString('base64') } });
  keyOnly = { dataConverter: dataConverterFor({ ...s.settings, payloadDir: undefined }) };
  const script = sequence(
    [toolCall('look', { tag: 'confidential', size: 300_000 }, 'large')],
    [toolCall('helper', { prompt: 'help' })],
    [toolCall('look', { tag: 'inner' })],
    [text('helped')],
    badKey,
    [toolCall('look', { tag: 'later' })],
    badKey,
  );
  run = await s.start(script, { prompt: 'confidential '.repeat(20_000) });
  await run.wait();
  await run.resume();
  await s.settle(run, 'failed');
  file = join(s.home, 'run.json');
  await writeFile(file, run.export());
});
afterAll(() => s.close());

test('an export replays to the same report with no payload directory, model or tool', async () => {
  const before = [tries.length, s.model.requestCount];
  expect(await replay(file, keyOnly)).toEqual({ id: run.id, executions: 3, reports: [await run.report()] });
  expect([tries.length, s.model.requestCount]).toEqual(before);
});

test('it holds the whole of a result that was shortened', async () => {
  const options = { ...keyOnly, live: ['look'] };
  await replayAgent(agent, file, options);
  const hole = `<${'confidential'.padEnd(150_000, '.')}!${'.'.repeat(149_997)}>`;
  const changed = { ...agent, tools: agent.tools.with(0, { ...tools[0], run: () => hole }) };
  await expect(replayAgent(changed, file, options)).rejects.toThrow(/now: +…\.+!\.+…$/m);
});

test('it stays encrypted, and says which key it needs', async () => {
  const payloads = [...readFileSync(file, 'utf8').matchAll(/"data":"([^"]*)"/g)];
  expect(payloads.length).toBeGreaterThan(20);
  expect(payloads.filter(([, data]) => Buffer.from(data, 'base64').includes('confidential'))).toEqual([]);
  const dataConverter = dataConverterFor({ ...s.settings, encryptionKeys: [] });
  await expect(replay(file, { dataConverter })).rejects.toThrow(/encrypted.*LONGHAUL_ENCRYPTION_KEY is not set/);
});

test("a fork's export holds its origin", async () => {
  s.model.play(sequence());
  const fork = await run.fork({ step: 1, results: { large: 'edited' } });
  const report = await s.settle(fork);
  expect((await replay(fork.export(), keyOnly)).reports).toEqual([report]);
});

test('a history from the Temporal CLI replays, with what it stored in the payload directory', async () => {
  const args = ['workflow', 'show', '-o', 'json', '-w', run.id, '--address', s.server.address];
  const downloaded = join(s.home, 'downloaded.json');
  await writeFile(downloaded, execFileSync(await findTemporalBinary(), args, { maxBuffer: 1 << 26 }));
  const { id, status, error, steps } = await run.report();
  const replayed = await replay(downloaded, { dataConverter: dataConverterFor(s.settings) });
  expect(replayed).toMatchObject({ executions: 1, reports: [{ id, status, error }] });
  expect(replayed.reports[0].steps.at(-1)).toEqual(steps.at(-1));
  await expect(replay(downloaded, keyOnly)).rejects.toThrow(/LONGHAUL_PAYLOAD_DIR/);
});

test('an unknown id is refused before anything is written', async () => {
  await expect(s.client.get('nobody').export()[Symbol.asyncIterator]().next()).rejects.toThrow(/no run with the id/);
});

describe('diff', () => {
  const look = (tag) => [toolCall('look', { tag })];
  async function makeRun(...replies) {
    return s.client.get((await s.run(sequence(...replies))).id);
  }

  test('runs that said and did the same do not part, whatever their ids', async () => {
    const diff = await (await makeRun(look('a'))).diff(await makeRun(look('a')));
    expect([diff.parting, diff.setUp]).toEqual([undefined, []]);
  });

  test('it names the first step that differs, and how', async () => {
    const diff = await (await makeRun(look('a'), look('b'))).diff(await makeRun(look('a'), look('c'), look('d')));
    expect(diff).toMatchObject({ a: { steps: 3 }, b: { steps: 4 } });
    expect(diff.parting).toEqual({
      step: 2,
      differences: [{ what: 'call 1', a: { look: { tag: 'b' } }, b: { look: { tag: 'c' } } }],
    });
  });

  test("it reads across executions and a summary, and shows a fork's other model", async () => {
    const crowded = { content: look('a'), usage: { input_tokens: 800_000 } };
    const original = await s.start(sequence(crowded, [text('A summary.')], badKey, look('b'), [text('one')]));
    await original.wait();
    await original.resume();
    await s.settle(original);
    s.model.play(sequence([text('two')]));
    const fork = await original.fork({ step: 2, model: 'claude-opus-5-5' });
    await s.settle(fork);
    expect(await original.diff(fork.id)).toMatchObject({
      setUp: [{ what: 'model', b: 'claude-opus-5-5' }],
      parting: { step: 3, differences: [{ what: "the model's text", a: 'one', b: 'two' }] },
    });
  });
});
