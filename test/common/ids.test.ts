import { guessTopRun, poolOf } from '../../src/history/released.js';
import { fitSubagentId, toRowId } from '../../src/common/ids.js';
import { MAX_DEPTH } from '../../src/log/input.js';

test('an id that fits stays as it is', () => {
  expect(toRowId('night', 'k'.repeat(200))).toBe(`night/${'k'.repeat(200)}`);
  expect(fitSubagentId('run/1.1-abcdef/2.1-abcdef')).toBe('run/1.1-abcdef/2.1-abcdef');
});

test.each(['x', '😀'])('every id below a batch of %s fits 255 characters and 1,000 bytes, and is its own', (char) => {
  for (const length of [1, 17, 18, 150, 200]) {
    const batch = char.repeat(length);
    const rows = [1, 17, 18, 199, 4095].flatMap((n) => ['a', 'b'].map((end) => toRowId(batch, char.repeat(n) + end)));
    const runs = [batch, ...rows].flatMap((top) => {
      const levels = [[top]];
      while (levels.length <= MAX_DEPTH) {
        const children = (id) => ['1.1', '12345.100'].map((call) => fitSubagentId(`${id}/${call}-abcdef`));
        levels.push(levels.at(-1).flatMap(children));
      }
      expect(new Set(levels.flat().map((id) => guessTopRun(id)))).toEqual(new Set([top]));
      return levels.flat();
    });
    expect(new Set(runs).size).toBe(runs.length);
    const ids = runs.flatMap((id) => [`${id}/end-12345678`, `${poolOf(id)}12345678`]);
    expect(
      ids.filter((id) => Array.from(id).length > 255 || Buffer.byteLength(id) > 1000 || !id.isWellFormed()),
    ).toEqual([]);
  }
});
