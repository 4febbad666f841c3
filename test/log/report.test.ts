import { fold } from '../../src/log/fold.js';
import { buildReport } from '../../src/log/report.js';

const spend = { inputTokens: 1, outputTokens: 1, usd: 0.1 };
const begun = { type: 'begun', execution: 'e', input: { prompt: 'Go.' } };

test("a change to one report's usage reaches no other run", () => {
  const usage = () => buildReport('r', [{ entry: begun, at: 0 }], undefined, 0).usage;
  usage().usd += 5;
  expect(usage().usd).toBe(0);
});

test("a sub-agent's call that turns out never to have begun is no longer an unknown outcome", () => {
  const content = [{ type: 'tool_use', id: 'c', name: 'helper', input: {} }];
  const reply = { type: 'reply', step: 1, heard: 1, content, stop: 'calls', spend, tokens: 2 };
  const spent = (seq, more?) => ({ type: 'spent', step: 1, index: 0, spend, steps: 1, seq, ...more });
  const stopped = [begun, reply, spent(2, { isInterrupted: true })];
  expect(fold(stopped).interrupted).toEqual(['1:c']);
  expect(fold([...stopped, spent(1)]).interrupted).toEqual(['1:c']);
  expect(fold([...stopped, spent(3)]).interrupted).toEqual([]);
});
