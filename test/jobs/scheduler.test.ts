import { toSeq } from '../../src/jobs/protocol.js';
import { Scheduler } from '../../src/jobs/scheduler.js';

const NOTHING_READ = { queued: [], runs: [], unread: [], completed: { count: 0, usd: 0, interrupted: 0 } };
const throughJson = (value) => JSON.parse(JSON.stringify(value));

/** A scheduler with a clock, on which each report is newer than the one before. */
class Batch {
  now = 1000;

  constructor(input) {
    this.input = { concurrency: 2, usd: 8, ...input };
    this.scheduler = new Scheduler(this.input, this.now);
  }

  report(run, status, usd, more) {
    const report = { run, seq: toSeq(++this.now), status, spent: { usd, steps: 1 }, ...more };
    this.scheduler.take(report, this.now);
    return report;
  }

  ask = (run, usd, more) => this.report(run, 'asking', usd, { wants: 'money', ...more });
  fail = (run, type, usd = 0) => this.report(run, 'failed', usd, { error: { type, message: 'No.' } });

  /** Who gets what, in the order of the workflow: first the runs that ask, then new ones. */
  serve() {
    const answers = this.scheduler.ledger.answer();
    const launches = this.scheduler.launch(++this.now);
    return [...answers, ...launches].map(({ run, id, allowance, refusal, isRollCall }) => [
      run ?? id,
      isRollCall ? 'roll call' : (refusal ?? allowance.usd),
    ]);
  }

  continueAsNew() {
    this.scheduler = new Scheduler({ ...this.input, carried: throughJson(this.scheduler.save()) }, ++this.now);
  }

  get memo() {
    return this.scheduler.memo(this.now);
  }
}

/** Has started as many of its rows as it has slots. */
function start(count, limits = {}) {
  const batch = new Batch({ items: Array.from({ length: count }, (_, n) => ({ id: `r${n}` })), ...limits });
  batch.first = batch.serve();
  return batch;
}

describe('money and slots', () => {
  test('it fills no more slots than it has, and keeps half of the money back', () => {
    const batch = start(5);
    expect(batch.first).toEqual([
      ['r0', 2],
      ['r1', 1.5],
    ]);
    expect(batch.serve()).toEqual([]);
  });

  test('a run that waits hands back its slot and its money, and then goes before a new run', () => {
    const batch = start(5, { concurrency: 1 });
    batch.report('r0', 'waiting', 2);
    expect(batch.serve()).toEqual([['r1', 3]]);
    batch.ask('r0', 2);
    expect(batch.serve()).toEqual([]);
    batch.report('r1', 'completed', 2);
    expect(batch.serve()).toEqual([['r0', 4]]);
  });

  test('it refuses only once no run holds money that it might hand back', () => {
    const batch = start(3);
    batch.ask('r0', 6.5);
    expect(batch.serve()).toEqual([]);
    batch.report('r1', 'completed', 1.5);
    expect(batch.serve()).toEqual([['r0', expect.stringContaining('spent $8.00 of its budget of $8.00')]]);
    expect(batch.scheduler.stopped.type).toBe('BudgetExceeded');
  });

  test.each([1e-7, 1e-8, 6e-9, 1e-9, 9e-10, 0])('with %d dollars left, an asker is answered', (left) => {
    const batch = start(1);
    batch.ask('r0', 8 - left);
    expect(batch.serve()).toHaveLength(1);
  });

  test('a budget that the last row uses up stops nothing', () => {
    const batch = start(1);
    batch.report('r0', 'completed', 9);
    expect([batch.serve(), batch.scheduler.stopped, batch.scheduler.isDone()]).toEqual([[], undefined, true]);
  });

  test('a row with a budget of its own goes on in a batch that has spent all', () => {
    const batch = start(1);
    batch.ask('r0', 8, { hasOwnBudget: true, limit: { usd: 10 } });
    expect(batch.serve()).toEqual([['r0', 10]]);
  });

  test('a row that a person resumes waits for a slot, also if it has sub-agents to go on with', () => {
    const batch = start(2, { concurrency: 1 });
    batch.report('r0', 'cancelled', 1);
    batch.serve();
    batch.ask('r0', 1, { wants: 'slot', subagents: [{ run: 'r0/1', usd: 0, steps: 0, isAwaited: true }] });
    expect(batch.serve()).toEqual([]);
  });

  test('a late report, or the end of a run that cannot be read, lowers no total', () => {
    const batch = start(1);
    const early = batch.report('r0', 'working', 1);
    batch.report('r0', 'waiting', 3);
    batch.scheduler.take(early, batch.now);
    batch.report('r0', 'failed', 0, { spent: { usd: 0, steps: 0 } });
    expect(batch.memo).toMatchObject({ usd: 3, counts: { failed: 1, running: 0 } });
  });

  test('a run of an earlier launch is no row, and its cost counts once', () => {
    const batch = start(1);
    batch.scheduler.countEarlier(5);
    batch.report('other', 'completed', 5, { hasAnswered: true });
    expect(batch.memo).toMatchObject({ usd: 5, counts: { running: 1, completed: 0 } });
  });

  test('the planner hears of batched rows only while there is money for all their requests', () => {
    const countBatched = (inputUsd) => {
      const batch = start(2);
      const quote = { inputUsd, tokenUsd: 0, least: 0, most: 1000 };
      for (const id of ['r0', 'r1']) batch.ask(id, 0, { wants: 'reply', ticket: { id, until: 1e6, bytes: 1, quote } });
      for (const now of [2000, 4000]) batch.scheduler.pool.submit(now, 0, () => 'tracker');
      return batch.scheduler.outlook('job', 4000).batched;
    };
    expect([4, 5].map(countBatched)).toEqual([2, undefined]);
  });
});

describe('failures', () => {
  test.each([
    ['Billing', 1],
    ['BadRequest', 25],
    ['Unavailable', 25],
  ])('it stops at the failure %s number %i, and a resume queues those runs again', (type, count) => {
    const batch = start(30, { concurrency: 1 });
    for (let n = 0; n < count; n++) {
      expect(batch.scheduler.stopped).toBeUndefined();
      batch.fail(`r${n}`, type);
      batch.continueAsNew();
      batch.serve();
    }
    const { scheduler } = batch;
    expect([scheduler.stopped.type, batch.serve(), scheduler.isDone()]).toEqual([type, [], true]);
    scheduler.requeue(batch.now);
    expect([batch.memo.counts.queued, scheduler.isDone()]).toEqual([30, false]);
    expect(scheduler.launch(batch.now)).toMatchObject([{ id: 'r0', isRequeued: true }]);
  });

  test.each(['BadRequest', 'Unavailable'])('one success among failures of the type %s keeps it going', (type) => {
    const batch = start(50, { concurrency: 1 });
    for (let n = 0; n < 41; n++) {
      if (n === 20) batch.report(`r${n}`, 'completed', 0);
      else batch.fail(`r${n}`, type);
      batch.serve();
    }
    expect(batch.scheduler.stopped).toBeUndefined();
  });

  test('a last row that fails for lack of money stops the batch, also just before a continue-as-new', () => {
    const batch = start(1);
    batch.fail('r0', 'BudgetExceeded', 8);
    batch.continueAsNew();
    batch.serve();
    expect(batch.scheduler.stopped.type).toBe('BudgetExceeded');
  });

  test('an end that is told a second time does not undo a resume', () => {
    const batch = start(1);
    batch.report('r0', 'cancelled', 1);
    batch.scheduler.requeue(batch.now);
    batch.report('r0', 'cancelled', 1);
    expect(batch.serve()).toEqual([['r0', 2.75]]);
  });

  test('a resume takes up a row that had failed, though the batch hears of that only later', () => {
    const batch = start(1);
    const seq = toSeq(++batch.now);
    batch.scheduler.requeue(++batch.now);
    batch.continueAsNew();
    batch.report('r0', 'failed', 1, { seq, error: { type: 'Authentication', message: 'No.' } });
    expect(batch.serve()).toEqual([['r0', 2.75]]);
  });

  test('a row whose launch a cancel has cut off is queued again', () => {
    const batch = start(1);
    batch.scheduler.isCancelled = true;
    batch.report('r0', 'cancelled', 0, { isMissing: true });
    expect(batch.memo.counts).toMatchObject({ queued: 1, cancelled: 0 });
  });
});

describe('a later execution', () => {
  test('goes on as if nothing had happened', () => {
    const [plain, continued] = [start(4), start(4)];
    for (const batch of [plain, continued]) batch.report('r0', 'completed', 1, { isInterrupted: true });
    continued.continueAsNew();
    expect([continued.serve(), continued.memo]).toEqual([plain.serve(), plain.memo]);
    expect(continued.memo.interrupted).toBe(1);
  });

  test('counts what earlier launches have spent, and calls the roll of their open runs', () => {
    const batch = new Batch({ items: [] });
    const runs = [{ run: 'r1', seq: 1, status: 'working', spent: { usd: 1, steps: 1 } }];
    const completed = { count: 1, usd: 4, interrupted: 0 };
    batch.scheduler.add({ ...NOTHING_READ, queued: [{ id: 'r2' }], runs, completed }, []);
    expect(batch.memo).toMatchObject({ usd: 5, counts: { completed: 1, running: 1, queued: 1 } });
    expect(batch.serve()).toEqual([
      ['r1', 'roll call'],
      ['r2', 0.75],
    ]);
  });

  test("counts once what an open sub-agent had spent, which its row's totals lack", () => {
    const batch = new Batch({ items: [] });
    const runs = [{ run: 'r0', seq: 1, status: 'working', spent: { usd: 1, steps: 1 } }];
    batch.scheduler.add({ ...NOTHING_READ, runs }, []);
    batch.scheduler.countEarlier(3);
    expect(batch.memo.usd).toBe(3);
    const { seq } = batch.report('r0', 'waiting', 1, {
      subagents: [{ run: 'r0/1', usd: 0, steps: 0, isAwaited: true }],
    });
    batch.report('r0/1', 'waiting', 2, { parent: { run: 'r0', top: 'r0', seq } });
    expect(batch.memo.usd).toBe(3);
  });

  test.each(['failed', 'cancelled'])("keeps a deleted row's cost when a %s row goes on", (status) => {
    const batch = new Batch({ items: [] });
    batch.scheduler.add({ ...NOTHING_READ, runs: [{ run: 'r0', seq: 1, status, spent: { usd: 1, steps: 1 } }] }, []);
    batch.scheduler.countEarlier(3);
    batch.scheduler.requeue(batch.now);
    batch.serve();
    batch.report('r0', 'completed', 2);
    expect(batch.memo.usd).toBe(4);
  });

  test('does not count a late report of a row that it has forgotten', () => {
    const batch = start(1);
    const late = batch.ask('r0', 1);
    batch.report('r0', 'completed', 3);
    batch.continueAsNew();
    batch.scheduler.take(late, batch.now);
    expect([batch.serve(), batch.memo.usd, batch.scheduler.isDone()]).toEqual([[['r0', 'roll call']], 3, true]);
  });
});

describe('with pages', () => {
  const PAGE = 10;

  /** Runs the batch to its end, with a continue-as-new after every round. Every seventh row fails. */
  function drive(pageCount, more) {
    const pages = Array.from({ length: pageCount }, () => ({ claim: {}, count: PAGE }));
    const batch = new Batch({ pages, usd: 1000, ...more });
    const seen = { started: [], mostCarried: 0 };
    while (!batch.scheduler.isDone()) {
      while (batch.scheduler.needsRows) {
        const [page] = batch.scheduler.queue.unreadPages;
        const queued = Array.from({ length: page.count }, (_, n) => ({ id: `${page.number * PAGE + n}` }));
        batch.scheduler.add({ ...NOTHING_READ, queued }, [page]);
      }
      for (const [id] of batch.serve()) {
        seen.started.push(Number(id));
        batch.report(id, id % 7 ? 'completed' : 'failed', 1);
      }
      const { queue, rows } = batch.scheduler.save();
      seen.mostCarried = Math.max(seen.mostCarried, queue.length + rows.length - batch.memo.counts.failed);
      batch.continueAsNew();
    }
    return { batch, ...seen };
  }

  test('it starts each row once and in order, and carries little more than a page', () => {
    const { batch, started, mostCarried } = drive(7);
    expect(started).toEqual([...Array(70).keys()]);
    expect(mostCarried).toBeLessThanOrEqual(PAGE + 2);
    expect(batch.memo).toMatchObject({ usd: 70, counts: { completed: 60, failed: 10, queued: 0 } });
  });

  test('a pilot stops in the middle of a page, and projects the cost of all', () => {
    const { batch, started } = drive(7, { first: 13 });
    expect(started).toHaveLength(13);
    expect(batch.memo).toMatchObject({ later: 57, projection: { usd: { expected: 70, low: 70, high: 70 } } });
  });

  test('a run that it has forgotten can go on, and is counted once', () => {
    const { batch } = drive(1);
    batch.ask('1', 1, { hasAnswered: true });
    expect(batch.memo).toMatchObject({ usd: 10, counts: { completed: 7, running: 1 } });
    batch.report('1', 'completed', 3);
    expect(batch.memo).toMatchObject({ usd: 12, counts: { completed: 8, running: 0 } });
  });
});
