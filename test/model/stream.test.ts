import { jest } from '@jest/globals';
import { StalledError, streamReply } from '../../src/model/stream.js';

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

/** Whether a stream counts as stalled after this delta and so many silent minutes. */
async function stalls(delta, minutes, isAnthropicApi = true) {
  const stream = (_request, { signal }) => ({
    on: (_name, hear) =>
      delta && hear({ type: 'content_block_delta', index: 0, delta }, { usage: { output_tokens: 1 } }),
    finalMessage: () => new Promise((_, reject) => signal.addEventListener('abort', reject)),
  });
  const options = { signal: new AbortController().signal, failures: 0, isAnthropicApi, onUsage: () => {} };
  let error;
  streamReply({ messages: { stream }, fetchOptions: {} }, {}, options).catch((thrown) => (error = thrown));
  await jest.advanceTimersByTimeAsync(minutes * 60_000);
  return error instanceof StalledError;
}

const word = { type: 'text_delta', text: 'word' };

test.each([
  ['before the first token', undefined, true],
  ['inside a tool input', { type: 'input_json_delta', partial_json: '{' }, true],
  ["in another back end's text", word, false],
])('ten silent minutes %s are no stall, and an hour is', async (_name, delta, isAnthropicApi) => {
  expect([await stalls(delta, 10, isAnthropicApi), await stalls(delta, 60, isAnthropicApi)]).toEqual([false, true]);
});

test("two silent minutes in Anthropic's text are a stall", async () => {
  expect(await stalls(word, 2)).toBe(true);
});
