import type { RunState } from './state.js';

/**
 * The fields of the state that pass from one execution to the next, under the names that history holds them by. They
 * are part of the stored format. Any other field of `RunState` can be added or renamed freely.
 */
const SAVED_FIELDS = [
  ...(['key', 'title', 'agent', 'model', 'chat', 'guarded', 'wasReset', 'budget', 'spec', 'service', 'batch'] as const),
  ...(['step', 'stop', 'serverCallOpen', 'container', 'answer', 'inbox', 'calls', 'requests', 'askedIds'] as const),
  ...(['interrupted', 'repeatKeys', 'spend', 'budgetSteps', 'context', 'setbacks', 'pauses', 'outage'] as const),
];

export type SavedState = Pick<RunState, (typeof SAVED_FIELDS)[number]>;

/** A deep copy, so that neither side changes the other. It serves for restoring too. */
export function saveState(state: SavedState): SavedState {
  const fields = SAVED_FIELDS.map((field) => [field, state[field]]);
  return JSON.parse(JSON.stringify(Object.fromEntries(fields))) as SavedState;
}
