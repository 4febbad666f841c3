import fc from 'fast-check';
import { Followers } from '../../src/web/followers.js';
import { Place } from '../../src/web/place.js';
import { redactMessage, wholeView } from '../../src/web/redact.js';
import { until } from '../support/until.js';
import { collect, textIn } from './sse.js';

const text = (words, step = 1) => ({ type: 'text', text: words, step });
const step = (number) => ({ type: 'step', step: number });
const end = { type: 'end', step: 1 };

/** What a follower gets from a new reader, and the id that it then has. */
function resume(id, ...rounds) {
  const place = id ? Place.parse(id) : new Place();
  place.restart();
  const events = rounds.flatMap((round) => [...place.take({ logged: [], live: [], ...round })]);
  return { events, id: place.id };
}

describe('a place', () => {
  test('holds wherever either reader cuts the text', () => {
    const whole = 'A 🦊 and a 🐻, at length.';
    const cut = fc.nat(whole.length);
    fc.assert(
      fc.property(cut, cut, (shown, piece) => {
        const { id } = resume(undefined, { live: [text(whole.slice(0, shown))] });
        const rounds = [{ live: [text(whole.slice(0, piece))] }, { logged: [text(whole.slice(piece)), step(1)] }];
        const { events } = resume(id, ...rounds);
        expect([textIn(events), events.filter(({ type }) => type !== 'text')]).toEqual([whole.slice(shown), [step(1)]]);
      }),
    );
  });

  test.each([
    ['other text', { live: [text('Goodbye, all')] }, [text('Goodbye, all')]],
    ['a shorter reply', { logged: [text('Hel'), step(1)] }, [text('Hel'), step(1)]],
    ['an end', { live: [end] }, [end]],
  ])('discards what was shown, after %s', (_, round, expected) => {
    const { id } = resume(undefined, { live: [text('Hello')] });
    expect(resume(id, round).events).toEqual([{ type: 'discard', step: 1 }, ...expected]);
  });

  test('repeats no message that came in the middle of the text, and no progress', () => {
    const [message, progress] = ['message', 'progress'].map((type) => ({ type, text: 'x', step: 1 }));
    const { id } = resume(undefined, { live: [text('He')] }, { logged: [message], live: [progress] });
    expect(resume(id, { logged: [message], live: [progress, text('Hello')] }).events).toEqual([text('llo')]);
  });

  test('that the log no longer reaches begins again', () => {
    const { id } = resume(undefined, { logged: [step(1), step(2)] });
    expect(resume(id, { logged: [step(1)] }).events).toEqual([{ type: 'rewind', step: 1 }]);
  });
});

/** A run whose log the test writes. */
function fakeRun() {
  const run = { log: [], opened: [], readers: 0, wakers: [] };
  async function* rounds({ fromStep, signal, onLook }) {
    run.opened.push(fromStep);
    run.readers++;
    for (let read = 0; !signal.aborted;) {
      const woken = [onLook(), new Promise((resolve) => run.wakers.push(resolve))];
      yield { logged: run.log.slice(read, (read = run.log.length)).filter((it) => it.step >= fromStep), live: [] };
      run.onRead?.();
      await Promise.race(woken);
    }
    run.readers--;
  }
  const followers = new Followers({ get: () => ({ rounds }) }, wholeView);
  const left = new AbortController();
  return Object.assign(run, {
    leave: () => left.abort(),
    follow: (fromStep) => followers.follow('run', { fromStep, signal: left.signal }),
    async add(event) {
      run.log.push(event);
      for (const wake of run.wakers.splice(0)) wake();
      await new Promise((resolve) => (run.onRead = resolve));
    },
  });
}

test('a stalled follower holds nobody up, and misses nothing', async () => {
  const run = fakeRun();
  run.log.push(step(1));
  const isLast = (event) => event.step === 220;
  const stalled = run.follow();
  await stalled.next();
  const quick = collect(run.follow(), isLast);
  for (let number = 2; number <= 220; number++) await run.add(step(number));
  expect([await quick, run.opened]).toEqual([run.log, [1]]);
  expect(await collect(stalled, isLast)).toEqual(run.log.slice(1));
});

test('one who begins earlier brings a new reader for all, which stops when the last has left', async () => {
  const run = fakeRun();
  run.log.push(step(1), step(2));
  const late = collect(run.follow(2), (event) => event.step === 3);
  await until(() => run.opened.length === 1);
  const early = collect(run.follow(1));
  await until(() => run.opened.length === 2);
  await run.add(step(3));
  expect(await late).toEqual([step(2), step(3)]);
  run.leave();
  await expect(early).rejects.toThrow(/abort/);
  await until(() => run.readers === 0);
  expect(run.opened).toEqual([2, 1]);
});

test.each([
  ['The run is failed. Go on with it first: longhaul resume x', 'The run is failed.'],
  ['It has spent $1.50. Raise it with --max-usd.', 'It has spent $1.50.'],
  ["Cannot open '/srv/app/a.json'\n    at read (file:///srv/app/b.js:1:2)", "Cannot open '[path]'"],
  ['See https://example.com/a/b for batch/a/b.', 'See https://example.com/a/b for batch/a/b.'],
])('a caller reads %j as %j', (message, shown) => expect(redactMessage(message)).toBe(shown));
