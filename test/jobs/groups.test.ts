import { MAX_SIZE, toGroups } from '../../src/jobs/groups.js';

const NOW = 1000;
const request = (wait, { agent = 'clerk', bytes = 1 } = {}) => ({
  request: { kind: { agent }, until: NOW + wait, bytes },
});
const listWaits = (requests) =>
  toGroups(requests, NOW).map(({ members }) => members.map(({ request }) => request.until - NOW));

test('a short wait does not cut the long ones short', () => {
  expect(listWaits([79, 100, 20, 80, 70].map((wait) => request(wait)))).toEqual([[100, 80], [79, 70], [20]]);
});

test('each agent has message batches of its own', () => {
  expect(listWaits([request(100), request(99, { agent: 'boss' }), request(98)])).toEqual([[100, 98], [99]]);
});

test('a message batch keeps to the limits of count and size', () => {
  const countEach = (requests) => listWaits(requests).map(({ length }) => length);
  expect(countEach(Array(MAX_SIZE.requests + 1).fill(request(100)))).toEqual([MAX_SIZE.requests, 1]);
  expect(countEach(Array(3).fill(request(100, { bytes: MAX_SIZE.bytes / 2 })))).toEqual([2, 1]);
});
