import { BlockDetector } from '../../src/worker/host/blocks.js';

const RUSH = { runId: 'a', tool: 'rush' };
const SLOW = { runId: 'b', tool: 'slow' };

/** Two calls are open. Number 1 has a timeout of one second, and number 2 of 100. */
function watching() {
  const blocks = new BlockDetector();
  blocks.update({ id: 1, began: { ...RUSH, timeoutMs: 1000 } });
  blocks.update({ id: 2, began: { ...SLOW, timeoutMs: 100_000 } });
  let loopCount = 0;
  blocks.tick(loopCount, 0);
  const ticks = (count, tick) => Array.from({ length: count }, tick).filter(Boolean);
  return {
    blocks,
    block: (id, seconds) => ticks(seconds, () => blocks.tick(loopCount, id)),
    loop: (seconds) => ticks(seconds, () => blocks.tick(++loopCount, 1)),
  };
}

test('a thread that keeps running is left alone, however late its calls are', () => {
  expect(watching().loop(1000)).toEqual([]);
});

test("a block within its own timeout is reported once, and another call's timeout does not end it", () => {
  const { block, loop } = watching();
  expect(block(2, 2)).toEqual([]);
  expect(block(2, 90)).toEqual([{ type: 'blocked', ...SLOW }]);
  expect(block(1, 1)).toEqual([{ type: 'blocked', ...RUSH }]);
  expect(loop(5)).toEqual([{ type: 'unblocked' }]);
});

test('a block past its timeout is overdue, though another call has time left', () => {
  expect(watching().block(1, 6).at(-1)).toEqual({ type: 'overdue', ...RUSH });
});

test('code of no open call is overdue only once every open call is', () => {
  const { blocks, block } = watching();
  blocks.update({ id: 1 });
  expect(block(1, 100)).toEqual([{ type: 'blocked' }]);
  expect(block(1, 5)).toEqual([{ type: 'overdue' }]);
});
