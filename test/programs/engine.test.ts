import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { LIMITS } from '../../src/programs/limits.js';
import { Program } from '../../src/programs/program.js';

const wasm = new WebAssembly.Module(readFileSync(createRequire(import.meta.url).resolve('quickjs-wasi/quickjs.wasm')));
const limits = { ...LIMITS };
afterEach(() => Object.assign(LIMITS, limits));

/** Runs a program to its end. By default each call gets its own input back. */
async function run(
  code,
  { seed = 1, answer = (call) => ({ kind: 'json', text: call.input }), order = (all) => all } = {},
) {
  const program = await Program.create(wasm, { code, seed });
  const steps = [];
  for (let results = []; ;) {
    const end = program.take({ at: 1e12 + steps.length * 1000, results });
    if (end.type !== 'calls') return { ...end, steps };
    steps.push(end.calls);
    results = order(end.calls.map((call, index) => ({ index, ...answer(call) })));
  }
}

test('it returns text as it is and all else as JSON, after its log', async () => {
  expect(await run('console.log("a", { n: 1n }, new Set([2])); return new Map([["k", [1]]])')).toMatchObject({
    log: 'a {"n":"1"} [2]\n',
    text: '{"k":[1]}',
  });
  expect((await run('return "plain" // a comment')).text).toBe('plain');
});

test('its dice follow the seed, and its clock the turns', async () => {
  const code =
    'const began = Date.now(); await tools.a(); return [Math.random(), Date.now() - began, new Date().getHours()]';
  const [first, again, other] = await Promise.all([1, 1, 2].map((seed) => run(code, { seed })));
  expect(first.text).toBe(again.text);
  expect(first.text).not.toBe(other.text);
  expect(JSON.parse(first.text).slice(1)).toEqual([1000, 1]);
});

test('a race is won by the call that ended first', async () => {
  const code = 'return Promise.race([tools.a({ n: 1 }), tools.a({ n: 2 })])';
  expect((await run(code, { order: (all) => all.toReversed() })).text).toBe('{"n":2}');
});

test('a wide fan-out takes several steps, and equal calls are numbered', async () => {
  const { steps, text } = await run('return (await Promise.all(Array.from({ length: 450 }, () => tools.a()))).length');
  expect([steps.map(({ length }) => length), steps[2].at(-1).nth, text]).toEqual([[200, 200, 50], 449, '450']);
});

test('a call that nothing awaits is made, and its failure is logged', async () => {
  const end = await run('tools.a(); return 1', { answer: () => ({ kind: 'error', text: 'no stock' }) });
  expect(end).toMatchObject({ type: 'returned', log: 'Nothing awaited this: Error: no stock\n' });
});

test.each([
  ['a throw', '\nnull.crash', 2, /TypeError/],
  ['a type annotation', 'let a;\n\nconst n: number = 1', 3, /SyntaxError/],
  ['a failed call', 'await 1;\nawait tools.a()', 2, /no stock/],
  ['a huge input', 'await tools.a({ text: "x".repeat(6e5) })', 1, /500000 bytes/],
  ['endless recursion', 'const f = () => f() + 1;\nf()', 1, /stack/],
  ['a promise that never settles', 'await new Promise(() => {})', undefined, /no timers/],
])('%s fails it, with the line', async (_, code, line, reason) => {
  const end = await run(code, { answer: () => ({ kind: 'error', text: 'no stock' }) });
  expect([end.type, end.line, end.reason]).toEqual(['failed', line, expect.stringMatching(reason)]);
});

test.each([
  ['time', { computeMs: 100 }, 'for (;;) try { for (;;); } catch {}', /computed/],
  ['time in promises', { computeMs: 100 }, 'for (;;) await 1', /computed/],
  [
    'memory',
    { memoryBytes: 2e7 },
    'const all = []; for (;;) try { all.push("x".repeat(1e6) + all.length) } catch {}',
    /memory/,
  ],
  ['calls', { calls: 50 }, 'for (;;) try { await tools.a() } catch {}', /calls/],
  ['the log', { logBytes: 1e5 }, 'for (;;) await tools.a({ text: "x".repeat(1e4) })', /MB/],
])('it cannot get past the limit of %s', async (_, lower, code, reason) => {
  Object.assign(LIMITS, lower);
  const { type, steps, ...end } = await run(code);
  expect([type, end.reason, steps.length <= 50]).toEqual(['failed', expect.stringMatching(reason), true]);
});

test('it has no way out', async () => {
  const names = ['fetch', 'process', 'require', 'setTimeout', 'performance', 'WeakRef', 'std', 'os'];
  const code = `return [${names.map((name) => `typeof ${name}`).join()}, await import('node:fs').catch(() => 'undefined')]`;
  expect(new Set(JSON.parse((await run(code)).text))).toEqual(new Set(['undefined']));
});
