import { createHash } from 'node:crypto';
import { stringify } from 'safe-stable-stringify';
import type { KeyChange } from '../log/entries.js';
import type { HeldKeys } from '../log/input.js';
import { toKeyTask } from '../log/keys.js';
import type { KeyTask } from '../log/protocol.js';
import { mayHaveRun, type OpenCall, type RunState } from '../log/state.js';

export interface CallKey {
  idempotencyKey: string;
  /** The name under which the key is held. It begins alike for every call of this tool with this input. */
  fingerprint: string;
  /** The model repeats an earlier call that may have had its effect, so this one has that call's key. */
  isRepeat: boolean;
}

const digest = (value: unknown[]) => createHash('sha256').update(stringify(value)).digest('hex').slice(0, 32);

/** Of several equal calls in a reply, the first repeats the first that left a key, the second the second, and so on. */
export function findKey({ name, input, runKey, step, index, id, twin = 0, repeatKeys = {} }: KeyTask): CallKey {
  const alike = digest([name, input]);
  const held = Object.entries(repeatKeys).filter(([other, key]) => other.startsWith(alike) && key.step < step)[twin];
  if (held) return { idempotencyKey: held[1].key, fingerprint: held[0], isRepeat: true };
  const idempotencyKey = digest([runKey, step, index, id, alike]);
  return { idempotencyKey, fingerprint: `${alike}.${idempotencyKey.slice(0, 8)}`, isRepeat: false };
}

/** What a sub-agent that has stopped changes in its parent's keys. `given` are those that it began with. */
export function listKeyChanges(state: RunState, given: HeldKeys = {}): KeyChange[] {
  const released = Object.keys(given).filter((fingerprint) => !state.repeatKeys[fingerprint]);
  const held = Object.entries(state.repeatKeys).filter(([, { step }]) => step > 0);
  const open = state.calls.filter((call) => hasBegun(call) && !state.spec?.traits[call.name]?.delegates);
  return [
    ...released.map((fingerprint) => ({ fingerprint })),
    ...held.map(([fingerprint, { key, tool }]) => ({ fingerprint, key, tool })),
    ...open.map((call) => {
      const { fingerprint, idempotencyKey: key } = findKey(toKeyTask(state, call));
      return { fingerprint, key, tool: call.name };
    }),
  ];
}

/** If the model repeats the call, it gets the same idempotency key. */
export const holdKey = ({ fingerprint, idempotencyKey: key, task }: CallKey & { task: KeyTask }) => ({
  repeat: { fingerprint, key, tool: task.name },
});

const hasBegun = (call: OpenCall) =>
  mayHaveRun(call) ||
  call.phase?.type === 'awaiting' ||
  (call.phase?.type === 'postponed' && call.phase.tries.started > 0);
