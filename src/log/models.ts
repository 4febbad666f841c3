/** How the state follows a change of model. */
import type { Switched } from './entries.js';
import type { AgentSpec, SwitchCause } from './spec.js';
import type { RunState } from './state.js';
import { addTally, tallySwitch } from './tally.js';

const CAUSES: Record<SwitchCause, string> = {
  refused: 'verify refused an answer',
  invalid: 'an answer did not fit its schema',
  stuck: 'the run went in circles',
  outage: 'the model before it was unavailable',
  billing: 'the account of the model before it was empty',
};

export const describeCause = (cause: SwitchCause): string => CAUSES[cause];

/** For the user. */
export function describeSwitch({ spec: { model }, cause, reason }: Switched): string {
  if (!cause) return `${model} answers again.`;
  return `${model} takes over, because ${CAUSES[cause]}${reason ? `: ${reason}` : '.'}`;
}

/** Calls on the agent's next dearer model for the rest of the turn. False if none is left. */
export function escalate(state: RunState, cause: SwitchCause): boolean {
  const level = (state.escalation?.level ?? 0) + 1;
  if (level > (state.spec?.escalations ?? 0)) return false;
  state.escalation = { level, cause };
  return true;
}

export function takeSwitch(state: RunState, { spec, cause, outage }: Switched): void {
  if (!state.spec) return;
  const { choice: _choice, ...rest } = state.spec;
  state.spec = { ...rest, ...spec };
  // Each model has a cache of its own.
  Object.assign(state, { lastRequest: undefined, cutAt: undefined, poolFailures: 0, outage });
  if (cause) state.tally = addTally(state.tally, tallySwitch(cause, spec.model));
  if (cause === 'stuck') delete state.repeats;
}

/** The same name behind another client may be another organisation's model. */
export const identifyModel = ({ model, choice }: AgentSpec): string =>
  choice?.hasClient ? `${model} ${choice.list} ${choice.index}` : model;

/** No model can take back another's thinking. It stays until the new one has replied, as that may never happen. */
export const isNewModel = ({ repliedBy, spec }: RunState): boolean =>
  !!repliedBy && !!spec && repliedBy !== identifyModel(spec);
