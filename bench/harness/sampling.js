import { setTimeout as sleep } from 'node:timers/promises';
import pidusage from 'pidusage';

const PATIENCE_MS = 300_000;

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[Math.floor((sorted.length - 1) / 2)] + sorted[Math.floor(sorted.length / 2)]) / 2;
}

export async function timed(work) {
  const began = performance.now();
  const value = await work();
  return { value, ms: performance.now() - began };
}

/** Like `takeTurns`, after each trial has run once to warm up. */
export async function interleave(repeats, trials) {
  for (const trial of Object.values(trials)) await trial();
  return takeTurns(repeats, trials);
}

/**
 * Runs each trial `repeats` times, and gives each one's results. The trials take turns, and each round begins with
 * another, so that neither a slow minute nor a place in the order favours any.
 */
export async function takeTurns(repeats, trials) {
  const names = Object.keys(trials);
  const results = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = 0; round < repeats; round++) {
    for (let turn = 0; turn < names.length; turn++) {
      const name = names[(round + turn) % names.length];
      results[name].push(await trials[name]());
    }
  }
  return results;
}

/** The first truthy answer of `check`. */
export async function until(what, check, everyMs = 20) {
  for (const deadline = performance.now() + PATIENCE_MS; performance.now() < deadline; await sleep(everyMs)) {
    const answer = await check();
    if (answer) return answer;
  }
  throw new Error(`Waited ${PATIENCE_MS / 1000} s in vain for ${what}.`);
}

/** A process's resident memory, and the processor time that it has used so far. */
export async function readUsage(pid) {
  const { memory, ctime } = await pidusage(pid);
  return { megabytes: memory / 1e6, cpuMs: ctime };
}

/** Samples a process's resident memory. The function that it gives stops that, and gives the highest in megabytes. */
export function watchMemory(lab, pid) {
  let peak = 0;
  // The last samples may find the process gone.
  const sample = () =>
    readUsage(pid).then(
      ({ megabytes }) => (peak = Math.max(peak, megabytes)),
      () => {},
    );
  const timer = setInterval(() => void sample(), 50);
  lab.defer(() => clearInterval(timer));
  return () => {
    clearInterval(timer);
    return peak;
  };
}
