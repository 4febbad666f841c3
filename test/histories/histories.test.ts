import { readdirSync, readFileSync } from 'node:fs';
import { Readable } from 'node:stream';
import { gunzipSync } from 'node:zlib';
import { Worker } from '@temporalio/worker';
import { prebuiltBundle } from '../../src/common/dist.js';
import { replay } from '../../src/history/replay/index.js';
import { dataConverterFor } from '../../src/history/payloads/converter.js';
import { settingsFrom } from '../../src/settings/settings.js';
import { Recording } from '../../src/history/replay/recording.js';
import '../support/stack.js'; // Quiets the replayer's log.
import { scenarios } from './scenarios.js';

const files = readdirSync('test/histories');

function saved(name) {
  const file = files.find((each) => each.startsWith(`${name}.json`));
  const bytes = readFileSync(`test/histories/${file}`);
  return (file.endsWith('.gz') ? gunzipSync(bytes) : bytes).toString();
}

const EXECUTIONS = {
  'sub-agent': 2,
  'continue-as-new': 2,
  resume: 2,
  fork: 2,
  batch: 3,
  'format-2-approval': 2,
  'format-2-withheld-call': 2,
  'format-2-external-call': 2,
  'format-2-reopened-batch': 3,
};
/** Runs and batches of 0.1.0 under a random script, with random approvals, messages, cancels and resumes. */
const RANDOM_RUNS = 'format-1-random-runs';
const POOL = 'format-2-message-batch-pool';
const names = Object.keys(scenarios);

test('every saved history still replays', async () => {
  // As one export, since starting a replayer takes longer than all of these.
  const executions = [...names, RANDOM_RUNS].flatMap((name) => JSON.parse(saved(name)).executions);
  const replayed = await replay(Readable.from([JSON.stringify({ executions })]), { dataConverter: {} });
  expect([replayed.divergence, replayed.executions]).toEqual([undefined, executions.length]);
});

test('a saved pool and its message batches still replay', async () => {
  const options = {
    workflowBundle: prebuiltBundle(),
    dataConverter: { payloadCodecs: dataConverterFor(settingsFrom({})).payloadCodecs },
  };
  const errors = [];
  for await (const { error } of Worker.runReplayHistories(options, JSON.parse(saved(POOL)))) errors.push(error);
  expect(errors).toEqual([undefined, undefined, undefined]);
});

test.each(names)('a saved history still reads as it did: %s', async (name) => {
  const recording = await Recording.read(Readable.from([saved(name)]), { dataConverter: {} });
  expect(recording.histories).toHaveLength(EXECUTIONS[name] ?? 1);
  expect(await Promise.all(recording.runIds.map((id) => recording.report(id)))).toMatchObject(scenarios[name].expected);
});

test('no saved history names a host or a path', () => {
  expect([...names, RANDOM_RUNS, POOL].filter((name) => /\d@\w|node_modules|\.[jt]s:\d/.test(saved(name)))).toEqual([]);
});
