import { loneOutlook } from '../../src/log/route.js';
import { emptyState } from '../../src/log/state.js';
import { addTally } from '../../src/log/tally.js';
import { markCache, observe, observeNoReply, planRequest } from '../../src/model/route/index.js';

const [MINUTE, HOUR] = [60_000, 3_600_000];
/** 30% of twelve hours, less the time for a cancel. */
const BLIND_UNTIL = 206 * MINUTE;
const MARK = { type: 'ephemeral' };
const HOUR_MARK = { type: 'ephemeral', ttl: '1h' };
const text = (tokens) => 'abc'.repeat(tokens);

function makeRun({ shared = 100, prompt = 100, ...more } = {}) {
  const spec = {
    name: 'clerk',
    model: 'claude-sonnet-5-6',
    prices: { input: 2, output: 10, cacheRead: 0.1 },
    system: [{ type: 'text', text: text(shared), cache_control: MARK }],
    tools: [{ name: 'look' }],
    params: { cache_control: MARK },
    maxTokens: 32_000,
    ...more,
  };
  return { ...emptyState(), spec, inbox: [text(prompt)] };
}

/** The state after a reply whose request read and wrote so many tokens. */
function reply(state, { read = 0, written = 0, plain = 0, output = 100, at = 0, ms = 1000, ...made } = {}) {
  const usage = {
    input_tokens: plain,
    cache_read_input_tokens: read,
    cache_creation_input_tokens: written,
    output_tokens: output,
  };
  const whole = { marks: { shared: '5m', all: '5m' }, isBatched: false, stop: 'calls', ...made };
  const { request, seen } = observe(state, { ...whole, at, endedAt: at + ms, usage });
  const context = { ...state.context, tokens: read + written + plain + output + 50, compactable: true };
  const learned = { lastRequest: request, seen: addTally(state.seen, seen) };
  return { ...state, ...learned, context, step: state.step + 1, stop: whole.stop, inbox: [] };
}

const plan = (state, facts = {}) => planRequest(state, { purpose: 'step', canBatch: true, now: 0, ...facts });
const countMinutes = ({ batching }) => batching && Math.round(batching.until / MINUTE);
const job = (more = {}) => ({ job: 'j', rows: 60, unfinished: 60, concurrency: 10, deadline: 12 * HOUR, ...more });
const times = (count, seen) => Object.fromEntries(Object.entries(seen).map(([name, n]) => [name, n * count]));

describe('the marks of a live run', () => {
  const first = () => reply(makeRun({ prompt: 5000 }), { written: 5000 });

  test.each([{}, { prompt: 50_000 }, { prices: undefined }])('last five minutes by default: %j', (options) => {
    expect(plan(makeRun(options))).toEqual({ marks: { shared: '5m', all: '5m' } });
  });

  test('stay so through a long quick run', () => {
    let state = first();
    for (let step = 1; step < 30; step++) {
      expect(plan(state, { now: step * 5000 }).marks).toEqual({ shared: '5m', all: '5m' });
      state = reply(state, { read: state.lastRequest.cached, written: 150, at: step * 5000 });
    }
  });

  test('write only the shared prefix without tools, except in a chat', () => {
    const state = makeRun({ tools: [] });
    expect([plan(state).marks, plan({ ...state, chat: true }).marks.all]).toEqual([{ shared: '5m' }, '5m']);
  });

  test("only read for a summary, and at the step where the batch's runs have ended", () => {
    const { seen } = reply(first(), { read: 5000, written: 150, stop: 'answer' });
    const reading = { marks: { shared: '5m', earlier: '5m' } };
    expect(plan(first(), { purpose: 'summary', outlook: job() })).toEqual(reading);
    expect(plan(first(), { outlook: job({ seen, deadline: undefined }) })).toEqual(reading);
  });

  test('last an hour after a pause, also in the other runs of a batch', () => {
    expect(plan(first(), { now: 10 * MINUTE }).marks).toEqual({ shared: '1h', all: '1h' });
    const { seen } = reply(first(), { written: 5150, at: 10 * MINUTE });
    expect(plan(makeRun({ prompt: 5000 }), { outlook: job({ seen, deadline: undefined }) }).marks.all).toBe('1h');
  });

  test('last an hour from the first step while other runs of the batch wait', () => {
    const { seen } = first();
    const lifetime = (waiting) =>
      plan(makeRun({ prompt: 5000 }), { outlook: job({ seen, waiting, deadline: undefined }) }).marks.all;
    expect([0, 10].map(lifetime)).toEqual(['5m', '1h']);
  });

  test('last an hour after a miss that only the usage shows, and stay so while that hits', () => {
    let state = reply(first(), { written: 5150 });
    for (let step = 0; step < 10; step++) {
      const { marks } = plan(state);
      expect(marks.all).toBe('1h');
      state = reply(state, { marks, read: step && state.lastRequest.cached, written: step ? 150 : 5300 });
    }
  });

  test('see no miss in a server that reports no caching', () => {
    const state = reply(reply(makeRun(), { plain: 5000 }), { plain: 5150 });
    expect(plan(state).marks.all).toBe('5m');
  });

  test('are left out where even the hour keeps missing', () => {
    let state = first();
    for (let step = 1; step < 8; step++) state = reply(state, { written: 5000 + step * 150, at: step * 2 * HOUR });
    expect(plan(state, { now: 16 * HOUR }).marks).toEqual({});
  });

  test('never last an hour for an old model on Bedrock', () => {
    const state = reply(makeRun({ model: 'us.anthropic.claude-sonnet-4-20250514-v1:0' }), { written: 5000 });
    expect(Object.values(plan(state, { now: 10 * MINUTE }).marks)).not.toContain('1h');
  });
});

describe('the route', () => {
  test.each([
    ['documents', 5000],
    ['documents by a high estimate', 6700],
    ['tickets', 130],
  ])('batches %s from the first request, and holds nobody back', (_, prompt) => {
    for (const trial of ['scout', 'probe', undefined]) {
      const { marks, batching } = plan(makeRun({ prompt }), { outlook: job({ trial, seen: {} }) });
      expect([marks.all, batching.until, batching.isTrial]).toEqual([undefined, BLIND_UNTIL, undefined]);
    }
  });

  test('follows the hit rate for a long handbook, which a scout takes live', () => {
    const state = makeRun({ shared: 21_000 });
    const batched = (usage) => reply(state, { ...usage, isBatched: true, stop: 'answer' }).seen;
    const withHits = (hits) =>
      addTally(times(hits, batched({ read: 21_000 })), times(100 - hits, batched({ written: 21_000 })));
    const isBatched = (more) => !!plan(state, { outlook: job(more) }).batching;
    expect([{ trial: 'scout' }, { seen: withHits(30) }, { seen: withHits(99) }].map(isBatched)).toEqual([
      false,
      false,
      true,
    ]);
  });

  test('is live without a deadline, time or batches, after two failures, and once a person has written again', () => {
    const answered = reply(makeRun(), { stop: 'answer' });
    const plans = [
      plan(makeRun(), { outlook: job({ deadline: undefined }) }),
      plan(makeRun(), { outlook: job({ rows: 1, unfinished: 1, deadline: 59_000 }) }),
      plan(makeRun(), { outlook: job(), canBatch: false }),
      plan({ ...makeRun(), poolFailures: 2 }, { outlook: job() }),
      plan(answered, { outlook: job() }),
      plan(reply(answered), { outlook: job() }),
    ];
    expect(plans.filter(({ batching }) => batching)).toEqual([]);
  });

  test('tries a message batch for a small job with 90 s, and leaves time to finish', () => {
    const outlook = job({ rows: 10, unfinished: 10, deadline: 90_000, seen: {} });
    const { until } = plan(makeRun(), { outlook }).batching;
    expect(until).toBe(15_750);
    const seen = observeNoReply(makeRun(), { at: 0, endedAt: until });
    expect(plan(makeRun(), { outlook: { ...outlook, seen }, now: until }).batching).toBeUndefined();
  });

  test.each([
    ['slow replies', { ms: 8 * MINUTE }, 278],
    ['the rate limit', { limits: { outputTokens: 125 } }, 287],
  ])('leaves time for %s', (_, made, minutes) => {
    const seen = times(20, reply(makeRun(), { ...made, stop: 'answer' }).seen);
    const wait = (unfinished) =>
      countMinutes(plan(makeRun(), { outlook: job({ seen, rows: unfinished, unfinished }) }));
    expect([60, 400, 900].map(wait)).toEqual([360, minutes, undefined]);
  });

  test('does not take the first short run for the usual one', () => {
    const { seen } = reply(makeRun(), { ms: 8 * MINUTE, stop: 'answer' });
    const wait = (ends) => countMinutes(plan(makeRun(), { outlook: job({ seen: times(ends, seen) }) }));
    expect([1, 20].map(wait)).toEqual([80, 360]);
  });

  test('leaves time for a run that is longer than most', () => {
    const takeSteps = (steps) => {
      let state = makeRun();
      for (let step = 0; step < steps; step++) {
        state = reply(state, { at: step * 2 * HOUR, stop: step === steps - 1 ? 'answer' : 'calls' });
      }
      return state.seen;
    };
    const wait = (seen) => countMinutes(plan(makeRun(), { outlook: job({ seen, rows: 41, unfinished: 1 }) }));
    const mixed = addTally(times(30, takeSteps(1)), times(10, takeSteps(5)));
    expect([times(40, takeSteps(2)), mixed].map(wait)).toEqual([360, 111]);
  });

  test('gives half of the time to an agent without tools, since no slow call can follow', () => {
    expect(plan(makeRun({ tools: [] }), { outlook: job({ seen: {} }) }).batching.until).toBe(6 * HOUR);
  });

  test('is live after a slow first call, but not after a long wait for a slot', () => {
    const state = reply(makeRun(), { plain: 200, isBatched: true });
    const isBatched = (at) => !!plan(state, { outlook: job({ seen: state.seen, at }), now: 20 * MINUTE }).batching;
    expect([0, 20 * MINUTE - 2000].map(isBatched)).toEqual([false, true]);
  });

  test('is live after a slow first call in a lone run too', () => {
    const state = reply(makeRun(), { plain: 200, isBatched: true });
    const outlook = loneOutlook('j', 3 * HOUR);
    expect([2000, 10 * MINUTE].map((now) => !!plan(state, { outlook, now }).batching)).toEqual([true, false]);
  });

  test('waits 30% of the time in all while nothing shows how slow the tools are', () => {
    const until = (now) => {
      const seen = observeNoReply(makeRun(), { at: 0, endedAt: now });
      return plan({ ...makeRun(), poolFailures: 1 }, { outlook: job({ seen }), now }).batching?.until;
    };
    expect([until(HOUR), until(4 * HOUR)]).toEqual([BLIND_UNTIL, undefined]);
  });

  test('batches a step after a slow call while other runs keep the slots busy', () => {
    const state = reply(makeRun({ prompt: 1000 }), { plain: 1100, output: 500, isBatched: true });
    const outlook = job({ seen: times(60, state.seen), batched: 0, at: 0, deadline: 5 * HOUR });
    expect(plan(state, { outlook, now: 10 * MINUTE }).batching).toBeDefined();
  });

  test('leaves time only for the runs that wait, since the others work meanwhile', () => {
    const seen = times(20, reply(makeRun(), { ms: 8 * MINUTE, stop: 'answer' }).seen);
    const wait = (batched) =>
      countMinutes(plan(makeRun(), { outlook: job({ seen, rows: 900, unfinished: 900, batched }) }));
    expect([0, 400, 800].map(wait)).toEqual([360, 268, undefined]);
  });
});

test('the sums of a long and varied job stay under a kilobyte', () => {
  let state = makeRun({ shared: 5000 });
  for (let step = 0; step < 40; step++) {
    const marks = { shared: '1h', all: step % 3 ? '1h' : '5m' };
    const made = { marks, isBatched: step % 4 > 1, at: step ** 2 * MINUTE, limits: { requests: 1000 } };
    state = reply(state, { ...made, read: 5000, written: 100, stop: step % 2 ? 'answer' : 'calls' });
  }
  expect(JSON.stringify(times(1000, state.seen)).length).toBeLessThan(1000);
});

describe('markCache', () => {
  const block = (cache_control?) => ({ type: 'text', text: 'x', ...(cache_control && { cache_control }) });
  const messages = ['user', 'assistant', 'user'].map((role) => ({ role, content: [block()] }));
  const request = { cache_control: MARK, system: [block(MARK)], messages };

  test('leaves the default marks as they are', () => {
    expect(markCache(request, { shared: '5m', all: '5m' })).toEqual(request);
  });

  test('marks where the previous request ended, on a copy', () => {
    const marked = markCache(request, { earlier: '5m' });
    expect(marked).toEqual({ system: [block()], messages: messages.with(0, { role: 'user', content: [block(MARK)] }) });
    expect(messages[0].content).toEqual([block()]);
  });

  test('puts no hour after five minutes', () => {
    expect(markCache(request, { shared: '5m', all: '1h' }).system).toEqual([block(HOUR_MARK)]);
    const own = { ...request, system: [block(MARK), block()] };
    expect(markCache(own, { shared: '1h', all: '1h' })).toEqual(own);
  });

  test("respects the user's settings, and the limit of four marks", () => {
    for (const own of [{ ...request, cache_control: HOUR_MARK }, { messages }]) {
      expect(markCache(own, { shared: '5m', earlier: '5m' })).toBe(own);
    }
    const system = Array(4).fill(block(MARK));
    expect(markCache({ ...request, system }, { all: '5m' })).toEqual({ system, messages });
  });
});
