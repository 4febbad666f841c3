import { Turns } from '../../src/web/turns.js';

/** The gap after each stretch of looks that take so many milliseconds. */
function gapsAfter(...stretches) {
  const turns = new Turns();
  return stretches.map((ms) => {
    for (let look = 0; look < 50; look++) turns.noteLook(ms);
    return turns.gapMs;
  });
}

test('looks are spaced out while the server is busy, and close up again', () => {
  expect(gapsAfter(5, 500, 5)).toEqual([10, 40, 10]);
});

test('a server that is only far away is not taken for a busy one', () => {
  expect(gapsAfter(200, 210)).toEqual([10, 10]);
});
