/** A call that may have had its effect leaves its idempotency key behind, for the model's repeat of it. */
import { stringify } from 'safe-stable-stringify';
import type { KeyChange } from './entries.js';
import type { HeldKeys } from './input.js';
import type { KeyTask } from './protocol.js';
import type { OpenCall, RunState } from './state.js';

const MAX_HELD = 100;

export function changeKeys(state: RunState, changes: KeyChange[], step: number): void {
  for (const { fingerprint, key, tool } of changes) {
    const others = Object.entries(state.repeatKeys).filter(([other]) => other !== fingerprint);
    if (key) others.push([fingerprint, { key, step, tool }]);
    state.repeatKeys = Object.fromEntries(others.slice(-MAX_HELD));
  }
}

/** Fixes which held key each of a reply's calls gets, so that the order in which they end cannot change it. */
export function offerKeys(state: RunState): void {
  state.offeredKeys = Object.keys(state.repeatKeys).length > 0 ? state.repeatKeys : undefined;
  const counts = new Map<string, number>();
  for (const call of state.offeredKeys ? state.calls : []) {
    const identity = stringify([call.name, call.input]);
    const earlier = counts.get(identity) ?? 0;
    if (earlier > 0) call.twin = earlier;
    counts.set(identity, earlier + 1);
  }
}

/** A sub-agent holds its parent's keys as if from before its first step. */
export const inheritKeys = (keys: HeldKeys = {}): HeldKeys =>
  Object.fromEntries(Object.entries(keys).map(([name, held]) => [name, { ...held, step: 0 }]));

export function toKeyTask({ key: runKey, offeredKeys = {} }: RunState, call: OpenCall): KeyTask {
  const { step, index, id, name, twin, approvedInput: input = call.input } = call;
  const held = Object.entries(offeredKeys).filter(([, { tool = name }]) => tool === name);
  return {
    step,
    index,
    id,
    name,
    input,
    runKey,
    twin,
    ...(held.length > 0 && { repeatKeys: Object.fromEntries(held) }),
  };
}
