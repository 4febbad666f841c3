import { head, tail } from '../../src/common/text.js';

test.each([
  [-1, '', ''],
  [0, '', ''],
  [1, 'a', 'b'],
  [2, 'a', 'b'],
  [3, 'a😀', '😀b'],
  [4, 'a😀b', 'a😀b'],
  [9, 'a😀b', 'a😀b'],
])('a cut to %i units keeps whole characters', (length, start, end) => {
  expect(head('a😀b', length)).toBe(start);
  expect(tail('a😀b', length)).toBe(end);
});
