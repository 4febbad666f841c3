import fc from 'fast-check';
import { Day } from '../../src/jobs/day.js';

const NOON = Date.parse('2027-03-27T11:00Z');
const budget = { ledger: 'day', agent: 'a', usd: 1, timeZone: 'Europe/Berlin' };
const ask = (run, usd, more = {}) => ({ run, seq: 1, status: 'asking', limit: { usd }, budget, sender: {}, ...more });
const end = (run, usd) => ({ run, seq: 2, status: 'completed', spent: { usd, steps: 0 }, budget });
const answers = (day, now = NOON) => day.decide(now).map(({ answer }) => answer.allowance?.usd ?? 'refused');

test('the day turns at midnight in its zone, also when the clocks change, and who waits then gets money', () => {
  const day = new Day({});
  for (const claim of [ask('a', 0.9), ask('b', 0.5), ask('c', 0.5)]) day.book(claim, NOON);
  expect(answers(day)).toEqual([0.9, expect.closeTo(0.1)]);
  day.book(end('a', 0.9), NOON);
  const midnight = Date.parse('2027-03-27T23:00Z');
  expect([day.memo.endsAt, answers(day, midnight - 1), answers(day, midnight)]).toEqual([midnight, [], [0.5]]);
  expect(day.memo).toMatchObject({ date: '2027-03-28', usd: 0, endsAt: Date.parse('2027-03-28T22:00Z') });
});

test('grants stay within the budget, a cost counts once, and every claim gets an answer', () => {
  const usd = fc.integer({ min: 1, max: 60 }).map((cents) => cents / 100);
  const move = fc.record({ kind: fc.constantFrom('live', 'batch', 'end', 'repeat', 'carry'), usd, pick: fc.nat() });
  fc.assert(
    fc.property(fc.array(move, { maxLength: 60, size: 'max' }), (moves) => {
      let [day, spent] = [new Day({}), 0];
      const [waiting, held] = [new Map(), new Map()];
      function finish(run, cost) {
        for (const _ of ['once', 'twice']) day.book(end(run, cost), NOON);
        spent += cost;
        held.delete(run);
      }
      function decide() {
        for (const { answer } of day.decide(NOON)) {
          const { isMessageBatch } = waiting.get(answer.run);
          waiting.delete(answer.run);
          if (answer.allowance) held.set(answer.run, answer.allowance.usd);
          expect(!!answer.allowance || isMessageBatch || spent > 1 - 1e-6).toBe(true);
        }
        expect([...held.values()].reduce((sum, each) => sum + each, spent)).toBeLessThan(1 + 1e-7);
        expect(day.usd).toBeCloseTo(spent, 7);
      }
      for (const [n, { kind, usd, pick }] of moves.entries()) {
        const [holder, asker] = [[...held.keys()][pick % held.size], [...waiting.values()][pick % waiting.size]];
        if (kind === 'end' && holder) finish(holder, Math.min(usd, held.get(holder)));
        if (kind === 'repeat' && asker) day.book(asker, NOON);
        if (kind === 'carry') day = new Day(JSON.parse(JSON.stringify({ memo: day.memo, carried: day.carry() })));
        if (kind === 'live' || kind === 'batch') {
          waiting.set(`c${n}`, ask(`c${n}`, usd, kind === 'batch' && { isMessageBatch: true }));
          day.book(waiting.get(`c${n}`), NOON);
        }
        decide();
      }
      for (; held.size > 0; decide()) finish([...held.keys()][0], 0);
      expect([waiting.size, day.claims.size]).toEqual([0, 0]);
    }),
  );
});
