import { Blocks } from '../../src/worker/host/blocks.js';

const RUSH = { runId: 'a', tool: 'rush' };
const SLOW = { runId: 'b', tool: 'slow' };

/** With two open calls: number 1 has a second, and number 2 has 100. */
function watching() {
  const blocks = new Blocks();
  blocks.hear({ id: 1, began: { ...RUSH, timeoutMs: 1000 } });
  blocks.hear({ id: 2, began: { ...SLOW, timeoutMs: 100_000 } });
  let beats = 0;
  blocks.tick(beats, 0);
  const ticks = (count, tick) => Array.from({ length: count }, tick).filter(Boolean);
  return {
    blocks,
    block: (id, seconds) => ticks(seconds, () => blocks.tick(beats, id)),
    turn: (seconds) => ticks(seconds, () => blocks.tick(++beats, 1)),
  };
}

test('a thread that keeps turning is left alone, however late its calls are', () => {
  expect(watching().turn(1000)).toEqual([]);
});

test("a block within its own timeout is reported once, and another call's timeout does not end it", () => {
  const { block, turn } = watching();
  expect(block(2, 2)).toEqual([]);
  expect(block(2, 90)).toEqual([{ type: 'blocked', ...SLOW }]);
  expect(block(1, 1)).toEqual([{ type: 'blocked', ...RUSH }]);
  expect(turn(5)).toEqual([{ type: 'unblocked' }]);
});

test('a block past its timeout is overdue, though another call has time left', () => {
  expect(watching().block(1, 6).at(-1)).toEqual({ type: 'overdue', ...RUSH });
});

test('code of no open call is overdue only once every open call is', () => {
  const { blocks, block } = watching();
  blocks.hear({ id: 1 });
  expect(block(1, 100)).toEqual([{ type: 'blocked' }]);
  expect(block(1, 5)).toEqual([{ type: 'overdue' }]);
});
