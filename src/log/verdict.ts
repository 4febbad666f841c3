/** How the state follows a final answer through the agent's `verify`. */
import { brief, count } from '../common/text.js';
import { escalate } from './models.js';
import { addSize, measure } from './size.js';
import type { RunState } from './state.js';

/** What `verify` made of the step's answer. Without a `refusal`, it has accepted it. */
export interface Verdict {
  type: 'verdict';
  step: number;
  refusal?: string;
}

export interface FinalAnswer<Output = unknown> {
  text: string;
  output: Output;
}

/** Until it is accepted, an answer is kept apart, so that no reader can take it for the run's. */
export function takeAnswer(state: RunState, answer: NonNullable<RunState['answer']>): void {
  if (state.spec?.verify) Object.assign(state, { stop: 'unverified', unverified: answer });
  else Object.assign(state, { answer, escalation: undefined });
}

export function acceptAnswer(state: RunState): void {
  if (!state.unverified) return;
  Object.assign(state, { stop: 'answer', answer: state.unverified, unverified: undefined, refusals: undefined });
  delete state.escalation;
}

export function takeVerdict(state: RunState, { refusal }: Verdict): void {
  if (refusal === undefined) return acceptAnswer(state);
  const refusals = (state.refusals ?? 0) + 1;
  Object.assign(state, { unverified: undefined, refusals });
  Object.assign(state.context, addSize(state.context, measure(refusal)));
  if (escalate(state, 'refused') || refusals < (state.spec?.verify?.max ?? Infinity)) return;
  const message = `verify has refused ${count(refusals, 'answer')}. Its last reason: ${brief(refusal, 1000)}`;
  state.failure = { type: 'Unverified', message };
}

/** Stored runs are sent these words again, and the signatures on their thinking cover them, so they cannot change. */
export const describeRefusal = (refusal: string): string =>
  `An automatic check has refused your answer. Go on with the task, and then answer again. The check says:\n\n${refusal}`;
