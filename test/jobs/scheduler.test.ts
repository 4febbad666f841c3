import { Scheduler } from '../../src/jobs/scheduler.js';

function schedule(count, limits = {}) {
  const items = Array.from({ length: count }, (_, n) => ({ id: `r${n}`, prompt: `p${n}` }));
  return new Scheduler({ items, concurrency: 2, usd: 8, ...limits });
}

const fill = (scheduler) => scheduler.fillSlots().map(({ row, answer }) => [row.id, answer.usd ?? answer.refused]);
const fail = (scheduler, id, type) =>
  scheduler.update({ id, status: 'failed', usd: 0, error: { type, message: 'No.' } });

test('fills no more slots than it has, and keeps half of the money back', () => {
  const scheduler = schedule(5);
  expect(fill(scheduler)).toEqual([
    ['r0', 2],
    ['r1', 2],
  ]);
  expect(fill(scheduler)).toEqual([]);
});

test('a run that waits hands back its slot and its money, and then goes before a new run', () => {
  const scheduler = schedule(5, { concurrency: 1 });
  fill(scheduler);
  scheduler.update({ id: 'r0', status: 'waiting', usd: 2 });
  expect(fill(scheduler)).toEqual([['r1', 3]]);
  scheduler.update({ id: 'r0', status: 'asking', usd: 2 });
  scheduler.update({ id: 'r1', status: 'completed', usd: 2 });
  expect(scheduler.fillSlots()).toMatchObject([{ row: { id: 'r0' }, isOpen: true, answer: { usd: 4 } }]);
});

test('refuses only once no run holds money that it might hand back', () => {
  const scheduler = schedule(3);
  fill(scheduler);
  scheduler.update({ id: 'r0', status: 'asking', usd: 6 });
  expect(fill(scheduler)).toEqual([]);
  scheduler.update({ id: 'r1', status: 'completed', usd: 2 });
  expect(fill(scheduler)).toEqual([['r0', expect.stringContaining('spent $8.00 of its budget of $8.00')]]);
  expect(scheduler.stopped.type).toBe('BudgetExceeded');
});

test('a late or foreign report lowers no total', () => {
  const scheduler = schedule(1);
  scheduler.update({ id: 'r0', status: 'waiting', usd: 3 });
  scheduler.update({ id: 'r0', status: 'cancelled', usd: 0 });
  expect(scheduler.update({ id: 'other', status: 'completed', usd: 5 })).toBe(false);
  expect(scheduler.memo()).toMatchObject({ usd: 3, counts: { cancelled: 1, completed: 0 } });
});

test.each([
  ['Billing', 1],
  ['BadRequest', 25],
  ['Unavailable', 25],
])('stops at the failure %s number %i, and a resume queues those runs again', (type, count) => {
  const scheduler = schedule(30);
  for (let n = 1; n < count; n++) fail(scheduler, `r${n}`, type);
  expect(scheduler.stopped).toBeUndefined();
  fail(scheduler, 'r0', type);
  expect([scheduler.stopped.type, fill(scheduler), scheduler.isDone]).toEqual([type, [], true]);
  scheduler.requeue();
  expect([scheduler.memo().counts.queued, scheduler.isDone]).toEqual([30, false]);
});

test.each(['BadRequest', 'Unavailable'])('one success among failures of the type %s keeps it going', (type) => {
  const scheduler = schedule(50);
  for (let n = 0; n < 41; n++) {
    if (n === 20) scheduler.update({ id: `r${n}`, status: 'completed', usd: 0 });
    else fail(scheduler, `r${n}`, type);
  }
  expect(scheduler.stopped).toBeUndefined();
});

test('goes on from a snapshot as if nothing had happened', () => {
  const first = schedule(4);
  fill(first);
  first.update({ id: 'r0', status: 'completed', usd: 1 });
  const second = schedule(4, { carried: JSON.parse(JSON.stringify(first.snapshot())) });
  expect([fill(second), second.memo()]).toEqual([fill(first), first.memo()]);
});

test('counts what an earlier launch spent on rows that this one lacks', () => {
  const scheduler = schedule(2, { spentBefore: 5 });
  scheduler.update({ id: 'r0', status: 'completed', usd: 1 });
  scheduler.reopen();
  expect([scheduler.memo().usd, fill(scheduler)]).toEqual([5, [['r1', 0.75]]]);
});

describe('with pages', () => {
  const PAGE = 10;
  const paged = (pages, more) => ({
    pages: Array.from({ length: pages }, () => ({ claim: {}, count: PAGE })),
    concurrency: 2,
    usd: 1000,
    ...more,
  });

  /** Runs the batch to its end, through a snapshot after every round. Every seventh row fails. */
  function drive(input) {
    let scheduler = new Scheduler(input);
    const seen = { started: [], mostMembers: 0 };
    while (!scheduler.isDone) {
      while (scheduler.needsRows) {
        const [{ number: page, count }] = scheduler.rows.unreadPages;
        const rows = Array.from({ length: count }, (_, n) => ({
          id: `${page * PAGE + n}`,
          page,
          status: 'queued',
          usd: 0,
        }));
        scheduler.rows.add({ rows, unread: [], completed: { count: 0, usd: 0 } }, 1);
      }
      for (const { row } of scheduler.fillSlots()) {
        seen.started.push(Number(row.id));
        scheduler.update({ id: row.id, status: row.id % 7 ? 'completed' : 'failed', usd: 1 });
      }
      const carried = JSON.parse(JSON.stringify(scheduler.snapshot()));
      seen.mostMembers = Math.max(seen.mostMembers, carried.members.filter(({ status }) => status !== 'failed').length);
      scheduler = new Scheduler({ ...input, carried });
    }
    return { scheduler, ...seen };
  }

  test('starts each row once and in order, and carries little more than a page', () => {
    const { scheduler, started, mostMembers } = drive(paged(7));
    expect(started).toEqual([...Array(70).keys()]);
    expect(mostMembers).toBeLessThanOrEqual(PAGE + 2);
    expect(scheduler.memo()).toMatchObject({ usd: 70, counts: { completed: 60, failed: 10, queued: 0 } });
  });

  test('a pilot stops in the middle of a page, and projects the cost of all', () => {
    const { scheduler, started } = drive(paged(7, { first: 13 }));
    expect(started).toHaveLength(13);
    expect(scheduler.memo()).toMatchObject({ later: 57, projection: { usd: { expected: 70, low: 70, high: 70 } } });
  });

  test('a run that it has forgotten can go on, and is counted once', () => {
    const { scheduler } = drive(paged(1));
    scheduler.update({ id: '1', status: 'asking', usd: 1 });
    expect(scheduler.memo()).toMatchObject({ usd: 10, counts: { completed: 7, running: 1 } });
    scheduler.update({ id: '1', status: 'completed', usd: 3 });
    expect(scheduler.memo()).toMatchObject({ usd: 12, counts: { completed: 8, running: 0 } });
  });
});

test("goes on from 0.1.0's snapshot, whose runs have no ids", () => {
  const members = [
    { status: 'completed', usd: 2 },
    { status: 'queued', usd: 0 },
  ];
  expect(fill(schedule(2, { carried: { members, spentElsewhere: 2, sealed: false } }))).toEqual([['r1', 1]]);
});

test('counts the batched runs only while their reserves leave money for all the others', () => {
  const countBatched = (reserveUsd) => {
    const scheduler = schedule(5);
    fill(scheduler);
    scheduler.update({ id: 'r0', status: 'batched', usd: 0, reserveUsd });
    return scheduler.outlook('job').batched;
  };
  expect([1, 2].map(countBatched)).toEqual([1, undefined]);
});
