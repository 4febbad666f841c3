/** Notices a run that makes the same calls for the same results. Activities make the digests, so this stays cheap. */
import type { RunError } from '../common/errors.js';
import type { Reply, Result } from './entries.js';
import type { OpenCall, RunState } from './state.js';

const LONGEST_CYCLE = 4;

/** A call that takes this long has waited for something. It is just under a second, so that `sleep 1` counts. */
export const WAIT_MS = 950;

const WAITING = /(?<![a-z]|no-)(sleep|wait|poll|watch)(ing|er)?(?![a-z]|( all)?=false)/i;

export function findCommand(input: unknown): string | undefined {
  const { command } = Object(input) as { command?: unknown };
  return typeof command === 'string' ? command : undefined;
}

/** A slow command is usually a build or a test, so it has waited only if it says so. */
export function hasWaited(input: unknown, ms: number): boolean {
  const command = findCommand(input);
  return ms >= WAIT_MS && (command === undefined || WAITING.test(splitCamelCase(command)));
}

const splitCamelCase = (text: string) => text.replace(/([a-z])([A-Z])/g, '$1 $2');

export function openStep(state: RunState, { digest }: Reply): void {
  if (!state.spec?.stuck || digest === undefined) return;
  state.repeats = { open: [digest], recent: state.repeats?.recent ?? [] };
}

/** Call this once the call is closed. A step with a call that waited starts the count again. */
export function countResult(state: RunState, result: Result, phase: OpenCall['phase']): void {
  const { open, recent = [] } = state.repeats ?? {};
  const hasWaited = result.waited ?? (phase?.type === 'sleep' || (phase?.type === 'awaiting' && !phase.orElse));
  // A replayed result comes at once, however long the call took in the fork's origin.
  if (!open || !result.digest || hasWaited || result.replayed) {
    delete state.repeats;
    return;
  }
  open.push(result.digest);
  if (state.calls.length > 0) return;
  const digest = combine(open);
  const digests = [digest, ...recent.map((step) => step.digest)].slice(0, LONGEST_CYCLE);
  const streakAt = (back: number) => (recent[back]?.digest === digest ? recent[back].streak + 1 : 0);
  state.repeats = { recent: digests.map((each, back) => ({ digest: each, streak: streakAt(back) })) };
}

/** A sum does not depend on the order in which parallel calls end. */
const combine = (digests: string[]) =>
  digests.reduce((sum, digest) => (sum + parseInt(digest, 16)) % 2 ** 48, 0).toString(16);

/** The shortest cycle of steps that the latest step has completed for at least the `least`th time in a row. */
function findCycle({ repeats, calls }: RunState, least = Infinity): string | undefined {
  const cycles = (repeats?.recent ?? []).map(({ streak }, back) => ({
    steps: back + 1,
    times: streak / (back + 1) + 1,
  }));
  const cycle = cycles.find(({ times }) => times >= least && Number.isInteger(times));
  if (!cycle || calls.length > 0) return undefined;
  const calling = cycle.steps === 1 ? 'the same calls' : `the same ${cycle.steps} steps of calls`;
  return `made ${calling} ${cycle.times} times in a row, with the same results`;
}

/** Stored runs are sent these words again, and the signatures on their thinking cover them, so they cannot change. */
export function findWarning(state: RunState): string | undefined {
  // While a server tool's call is open, the API takes nothing but results.
  const cycle = !state.serverCallOpen && findCycle(state, state.spec?.stuck?.warnAt);
  if (!cycle) return undefined;
  return `You seem to be stuck: you have ${cycle}. If you keep repeating them, the run will be stopped. Try another approach, or answer with what is in your way. If you are waiting for something, sleep between tries.`;
}

export function findStuck(state: RunState): RunError | undefined {
  const cycle = findCycle(state, state.spec?.stuck?.failAt);
  if (!cycle) return undefined;
  const message = `The model has ${cycle}. Send it a hint or, if the repeats are meant, set "stuck" on the agent.`;
  return { type: 'Stuck', message };
}
