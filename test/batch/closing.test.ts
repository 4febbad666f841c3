import { setTimeout as sleep } from 'node:timers/promises';
import { defineAgent } from '../../src/index.js';
import { apiError, text } from '../../src/testing/index.js';
import { startStack } from '../support/stack.js';

const agent = defineAgent({ name: 'main' });
const isEnding = ({ data }) => /^{"text":"done","usage"|^{"type":"BadRequest"/.test(Buffer.from(data ?? []).toString());
/** Holds up the workflow task that closes a run, so that its batch hears of the end well before. */
const slowClose = {
  encode: async (payloads) => (payloads.some(isEnding) && (await sleep(1000)), payloads),
  decode: async (payloads) => payloads,
};

let s;
beforeAll(async () => (s = await startStack([agent], { worker: { dataConverter: { payloadCodecs: [slowClose] } } })));
afterAll(() => s.close());

async function endBatch(reply) {
  s.model.play(() => reply);
  const batch = await s.client.startBatch(agent, [{ key: 'a', prompt: 'go' }]);
  await batch.wait();
  return batch;
}

test('the results of a batch that has just ended show no run as running', async () => {
  const batch = await endBatch([text('done')]);
  expect((await batch.results().next()).value).toMatchObject({ status: 'completed', text: 'done' });
});

test('a resume right after the end goes on with the run that failed last', async () => {
  const batch = await endBatch(apiError(400, 'invalid_request_error', 'No'));
  s.model.play(() => [text('done')]);
  await batch.resume();
  expect((await batch.wait()).counts).toMatchObject({ completed: 1, failed: 0 });
});

test('a batch that has just ended can be deleted', async () => {
  const { id } = await endBatch([text('done')]);
  expect((await s.client.delete({ ids: [id] })).deleted).toEqual([id, `${id}/a`]);
});
