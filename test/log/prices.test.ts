import { findPrices, priceUsage } from '../../src/log/prices.js';

const model = 'claude-sonnet-5-6';
const usd = (usage) => priceUsage(usage, { model, prices: findPrices(model) }).usd;
const million = { input_tokens: 1e6, output_tokens: 0 };

test('fast mode costs twice as much, and inference in the US a tenth more', () => {
  expect([million, { ...million, speed: 'fast' }, { ...million, inference_geo: 'us' }].map(usd)).toEqual([2, 4, 2.2]);
});

test("each of a request's passes counts, at its own model's price", () => {
  const iterations = [
    { type: 'compaction', ...million },
    { type: 'advisor_message', model: 'claude-opus-5-6', ...million },
    { type: 'message', model, ...million },
  ];
  expect(usd({ ...million, iterations })).toBe(8);
});

test.each([
  ['claude-sonnet-4-6', 3],
  ['us.anthropic.claude-opus-4-6-v1', 5],
  ['claude-opus-4-5@20251101', 5],
  ['claude-opus-4-8', 5],
  ['claude-mythos-5-1', 10],
])('%s has a price', (name, input) => {
  expect(findPrices(name).input).toBe(input);
});

test("a fallback whose name is the start of the first model's has its own price", () => {
  const iterations = [{ type: 'message', model: 'claude-opus-5', ...million }];
  const spend = priceUsage({ iterations }, { model: 'claude-opus-5-5', prices: findPrices('claude-opus-5-5') });
  expect(spend.usd).toBe(findPrices('claude-opus-5').input);
});
