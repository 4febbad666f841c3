import { setImmediate as tick } from 'node:timers/promises';
import { jest } from '@jest/globals';

let isFormat2;
let underWay;
jest.unstable_mockModule('../../src/workflows/upgrade.js', () => ({ isFormat2: () => isFormat2 }));
jest.unstable_mockModule('../../src/workflows/schedule.js', () => ({
  signal: (_id, name) => new Promise((arrive) => underWay.push({ name, arrive })),
}));
const { Outbox } = await import('../../src/workflows/outbox.js');

beforeEach(() => ([isFormat2, underWay] = [true, []]));
const sent = async () => (await tick(), underWay.map(({ name }) => name));

test('a signal leaves only once the one before it has arrived, or has failed to', async () => {
  const outbox = new Outbox();
  const results = ['a', 'b', 'c'].map((name) => outbox.send('parent', name));
  expect(await sent()).toEqual(['a']);
  underWay[0].arrive(false);
  expect(await sent()).toEqual(['a', 'b']);
  results.push(outbox.send('parent', 'd'));
  for (const index of [1, 2, 3]) {
    expect(await sent()).toHaveLength(index + 1);
    underWay[index].arrive(true);
  }
  expect([await Promise.all(results), await sent()]).toEqual([
    [false, true, true, true],
    ['a', 'b', 'c', 'd'],
  ]);
});

test('in a replay of 0.1.0, signals overlap as they did', async () => {
  isFormat2 = false;
  const outbox = new Outbox();
  for (const name of ['a', 'b']) void outbox.send('parent', name);
  expect(await sent()).toEqual(['a', 'b']);
});
