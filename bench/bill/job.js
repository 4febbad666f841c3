// A batch of runs with its slots. A router decides which rows start, and how each request goes.
import { Api } from './api.js';
import { Clock } from './clock.js';
import { makeRandom } from './workloads.js';

export const CONCURRENCY = 10;
const SCHEDULER_MS = 50;

/** Gives the bill, and whether the last run ended in time. It stops early once the bill is past `maxUsd`. */
export function simulate(job, rows, router, maxUsd = Infinity) {
  const clock = new Clock();
  const api = new Api(clock, job, makeRandom(job.seed + 1));
  const waiting = [];
  const progress = { started: 0, unfinished: rows.length, waiting: 0, batched: 0, trialsOpen: 0 };
  let [free, fillAt, endedAt, admitted] = [CONCURRENCY, 0, 0, { count: 0 }];

  function fillSlots() {
    while (free > 0) {
      if (waiting.length === 0 && admitted.count === 0) admitted = router.admit(progress, clock.now);
      if (waiting.length === 0 && admitted.count === 0) return;
      const { run, goOn } = waiting.shift() ?? startRun();
      free--;
      setTrialOpen(run, true);
      router.giveSlot?.(run, progress, clock.now);
      goOn(run);
    }
  }

  function fillSoon() {
    if (clock.now < fillAt) return;
    fillAt = clock.now + SCHEDULER_MS;
    clock.after(SCHEDULER_MS, fillSlots);
  }

  function startRun() {
    const row = rows[progress.started++];
    admitted.count--;
    const run = { row, index: 0, earlier: 0, input: job.shared + row.prompt, cache: new Map(), trial: admitted.trial };
    return { run, goOn: ask };
  }

  function setTrialOpen(run, isOpen) {
    if (run.trial) progress.trialsOpen += Number(isOpen) - Number(run.isOpen ?? false);
    run.isOpen = isOpen;
  }

  function freeSlot(run, isTrialOpen) {
    free++;
    setTrialOpen(run, isTrialOpen);
    router.report?.(run);
    fillSoon();
  }

  function needSlot(run, goOn) {
    router.report?.(run);
    waiting.push({ run, goOn });
    fillSoon();
  }

  function ask(run) {
    const { marks, batching } = router.plan(run, clock.now);
    const step = run.row.steps[run.index];
    const request = { marks, step, input: run.input, earlier: run.earlier, cache: run.cache };
    const made = { marks, at: clock.now, isBatched: !!batching, limits: batching ? undefined : api.limits };
    const take = (usage) => {
      const isLast = run.index === run.row.steps.length - 1;
      router.observe?.(run, { ...made, endedAt: clock.now, usage, stop: isLast ? 'answer' : 'calls' }, step);
      const goOn = !usage ? ask : isLast ? end : call;
      if (batching) progress.batched--;
      return batching ? needSlot(run, goOn) : goOn(run);
    };
    if (!batching) return api.live(request, take);
    progress.batched++;
    api.batched(request, batching, take);
    freeSlot(run, !!batching.isTrial);
  }

  function call(run) {
    const { output, results, callMs, askMs, isRefused } = run.row.steps[run.index++];
    Object.assign(run, { earlier: run.input, input: run.input + output + results });
    if (isRefused) Object.assign(run, { earlier: 0, cache: new Map() });
    const execute = () => clock.after(callMs, () => ask(run));
    if (!askMs) return execute();
    progress.waiting++;
    freeSlot(run, false);
    clock.after(askMs, () => {
      progress.waiting--;
      needSlot(run, execute);
    });
  }

  function end(run) {
    progress.unfinished--;
    endedAt = clock.now;
    freeSlot(run, false);
  }

  clock.after(0, fillSlots);
  if (router.wakeAt) clock.after(router.wakeAt, fillSlots);
  clock.runWhile(() => api.usd <= maxUsd);
  if (api.usd > maxUsd) return { usd: Infinity, isInTime: true };
  if (progress.unfinished > 0) throw new Error(`${job.name} stalled with ${progress.unfinished} rows unfinished.`);
  return { usd: api.usd, endedAt, isInTime: endedAt <= job.deadlineS * 1000 };
}
