import { Readable } from 'node:stream';
import { historyFromJSON } from '@temporalio/common/proto-utils';
import { Worker } from '@temporalio/worker';
import { prebuiltBundle } from '../../src/common/dist.js';
import { dataConverterFor } from '../../src/history/payloads/converter.js';
import { Recording } from '../../src/history/replay/recording.js';
import { settingsFrom } from '../../src/settings/settings.js';
import '../support/stack.js'; // Quiets the replayer's log.
import { executionsIn, files, mapPayloads, readSaved, typeOf } from './saved.js';
import { scenarios } from './scenarios.js';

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

const read = (json) => Recording.read(Readable.from([json]), { dataConverter: {} });

test('every saved history still replays', async () => {
  // All in one replayer, since starting one takes longer than most histories do.
  const histories = files.flatMap((file) =>
    executionsIn(file).map(({ id, events }) => ({ file, workflowId: id, history: historyFromJSON({ events }) })),
  );
  const options = {
    workflowBundle: prebuiltBundle(),
    dataConverter: { payloadCodecs: dataConverterFor(settingsFrom({})).payloadCodecs },
  };
  const results = [];
  for await (const { workflowId, error } of Worker.runReplayHistories(options, histories)) {
    results.push(error && `${histories[results.length].file}, ${workflowId}: ${error.message}`);
  }
  expect([results.filter(Boolean), results.length]).toEqual([[], histories.length]);
});

test.each(Object.keys(scenarios))('a saved history still reads as it did: %s', async (name) => {
  const recording = await read(readSaved(files.find((file) => file.startsWith(`${name}.json`))));
  expect(recording.histories).toHaveLength(EXECUTIONS[name] ?? 1);
  expect(await Promise.all(recording.runIds.map((id) => recording.report(id)))).toMatchObject(scenarios[name].expected);
});

test.each(files.filter((file) => /^\d/.test(file)))('a saved job reads as its release read it: %s', async (file) => {
  const { executions, reports } = JSON.parse(readSaved(file));
  const recording = await read(
    JSON.stringify({ executions: executions.filter((each) => typeOf(each) === 'agentRun') }),
  );
  const today = await Promise.all(Object.keys(reports).map(async (id) => [id, await recording.report(id)]));
  expect(Object.fromEntries(today)).toMatchObject(reports);
});

test.each(files)('a saved history names no host and no path: %s', (file) => {
  const texts = [readSaved(file)];
  mapPayloads(texts[0], (payload) => (texts.push(payload), payload));
  expect(texts.flatMap((text) => /\d@\w|node_modules|\.[jt]s:\d|\/tmp\//.exec(text) ?? [])).toEqual([]);
});
