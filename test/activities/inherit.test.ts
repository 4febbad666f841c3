import { randomBytes } from 'node:crypto';
import { readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { Recording } from '../../src/history/replay/recording.js';
import { defineAgent } from '../../src/index.js';
import { text } from '../../src/testing/index.js';
import { startStack } from '../support/stack.js';

const TURNS = 12;
const words = (count) => randomBytes(count / 2).toString('hex');
const said = [words(200_000), ...Array.from({ length: TURNS }, () => words(5000))];

let s, run;
beforeAll(async () => {
  // Under encryption, equal content never gives an equal file.
  s = await startStack([defineAgent({ name: 'main', compactAtTokens: 900_000 })], {
    env: { LONGHAUL_ENCRYPTION_KEY: randomBytes(32).toString('base64') },
  });
  run = await s.start(() => [text('Noted.')], { prompt: said[0] });
  for (const message of said.slice(1)) await run.wait().then(() => run.send(message));
  await s.settle(run);
});
afterAll(() => s.close());

const heard = () => s.model.requests.at(-1).messages.flatMap(({ role, content }) => (role === 'user' ? content : []));
const asBlocks = (texts) => texts.map((each) => expect.objectContaining({ text: each }));

test('a conversation whose turns each end the run stores what was said, and not its context at every turn', async () => {
  const { payloadDir } = s.settings;
  const files = readdirSync(payloadDir).reduce((sum, name) => sum + statSync(join(payloadDir, name)).size, 0);
  expect(files + (await run.report()).historyBytes).toBeLessThan(4 * said.join('').length);
  expect(heard()).toEqual(asBlocks(said));
});

test('a worker that remembers nothing reads that context, and a fork outlives its origin with it', async () => {
  const fork = await run.fork({ step: TURNS + 1, prompt: 'Fork.' });
  await s.settle(fork);
  await run.delete();
  await s.deploy();
  await fork.send('More.');
  await s.settle(fork);
  expect(heard()).toEqual(asBlocks([...said, 'Fork.', 'More.']));

  const exported = await Readable.from(fork.export()).toArray();
  rmSync(s.settings.payloadDir, { recursive: true });
  const recording = await Recording.read(Readable.from(exported), { dataConverter: s.temporal.options.dataConverter });
  expect((await recording.report(fork.id)).steps).toHaveLength(TURNS + 3);
});
