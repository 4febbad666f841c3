/** How the state follows a tool call, from its first try to its result. */
import { findOwnRequest } from './approvals.js';
import { type Result, samePlace, type Spent, type Started, type SubagentTotals, toPlace } from './entries.js';
import { joinText } from './content.js';
import { countDefinitionTokens, readFound, SEARCH_TOOLS } from './deferred.js';
import { changeKeys } from './keys.js';
import { addMarks, bothMarks, type Marks, toMarks } from './marks.js';
import { escalate } from './models.js';
import { takePins } from './pinning.js';
import { addSpend, NO_SPEND } from './prices.js';
import { noteProgramEnd } from './program.js';
import { addSize, measure } from './size.js';
import { callAt, mayHaveRun, type OpenCall, type RunState } from './state.js';
import { countResult, findWarning } from './stuck.js';
import { addTally, tallyError } from './tally.js';

const MAX_REMEMBERED = 100;

export function setPhase(state: RunState, phase: NonNullable<OpenCall['phase']>): void {
  const call = callAt(state, phase);
  if (!call) return;
  call.phase = phase;
  if (phase.type !== 'started' && phase.changed) call.changed = phase.changed;
  if (phase.type === 'delegated') call.subagent = phase.child;
  if (phase.type === 'gated' && phase.repeat) call.heldKey = phase.repeat;
  // The edit was not used, unless it is a try with it that was interrupted.
  if (phase.type === 'gated' && (phase.problem || phase.reason !== 'interrupted')) delete call.approvedInput;
}

/** An approval lets one try begin, and is then spent. */
export function startCall(state: RunState, started: Started): void {
  const call = callAt(state, started);
  const request = findOwnRequest(state, started);
  state.requests = state.requests.filter((other) => other !== request);
  if (!call) return;
  const { decision, reason = 'rule', why } = request ?? {};
  if (decision?.approved && decision.input !== undefined) {
    call.approvedInput = decision.input;
    delete call.changed;
  }
  if (call.phase?.type !== 'postponed') {
    const edit = call.approvedInput !== undefined && ({ isEdited: true } as const);
    call.approval =
      decision?.approved && reason !== 'external' ? { reason, why, proof: decision.proof, ...edit } : undefined;
  }
  call.phase = started;
}

export function closeCall(state: RunState, result: Result): void {
  if (result.subagent) takeSpent(state, { ...toPlace(result), ...result.subagent });
  const call = callAt(state, result);
  const { name = '', phase } = call ?? {};
  if (call) state.marks = addMarks(state.marks, markResult(state, call, result));
  if (call) noteProgramEnd(state, call, result);
  // A call that a person or a hook refused is no error of its tool.
  if (result.isError && phase?.type !== 'gated' && !result.deniedBy) {
    const isKnown = Object.hasOwn(state.spec?.traits ?? {}, name);
    state.tally = addTally(state.tally, tallyError(isKnown ? name : '(no such tool)'));
  }
  if (state.files && result.snapshot) state.files = { ...state.files, snapshot: result.snapshot };
  if (state.files && result.background) state.files = { ...state.files, background: result.background };
  takePins(state, result.pins, result.content);
  state.calls = state.calls.filter((other) => other !== call);
  state.requests = state.requests.filter((request) => !samePlace(request, result));
  Object.assign(state.context, addSize(state.context, measure(result.content)));
  if (name === SEARCH_TOOLS)
    state.context.tokens += countDefinitionTokens(readFound(state.spec?.tools ?? [], result.content));
  countResult(state, result, phase);
  if (findWarning(state)) escalate(state, 'stuck');
  if (result.interrupted) markInterrupted(state, result);
  changeKeys(state, [result.repeat ?? [], result.repeats ?? []].flat(), result.step);
}

export const describeInvalidInput = (tool: string): string => `Invalid input for ${tool}:\n`;

export const isInvalidInput = (tool: string, { isError, content }: Pick<Result, 'isError' | 'content'>): boolean =>
  !!isError && joinText(content).startsWith(`Error: ${describeInvalidInput(tool)}`);

/** A result that is only our own words sets no mark. A sub-agent's marks come with its totals. */
function markResult({ spec }: RunState, { name, phase, answer }: OpenCall, result: Result): Marks {
  const traits = spec?.traits[name];
  const hasRun = answer ?? (phase && phase.type !== 'gated');
  if (!traits || !hasRun || result.held || result.reused || result.deniedBy) return {};
  // An outsider's error can be worded like ours.
  if (traits.reads !== 'untrusted' && isInvalidInput(name, result)) return {};
  const isUntold = traits.delegates && !result.subagent && !result.isError;
  return isUntold ? bothMarks(name) : toMarks(traits.reads ?? 'private', name);
}

function markInterrupted(state: RunState, { step, id }: Pick<Result, 'step' | 'id'>): void {
  state.interrupted = [...new Set([...state.interrupted, `${step}:${id}`])].slice(-MAX_REMEMBERED);
}

/** A run that has stopped has cut off the calls that were running, too. They get their result only if it goes on. */
export function listInterrupted({ interrupted, calls, spec }: RunState, hasEnded: boolean): string[] | undefined {
  const cutOff = hasEnded
    ? calls.filter((call) => mayHaveRun(call) && spec?.traits[call.name]?.idempotent === false)
    : [];
  const all = [...new Set([...interrupted, ...cutOff.map(({ step, id }) => `${step}:${id}`)])];
  return all.length > 0 ? all : undefined;
}

export function toSubagentTotals(state: RunState, hasEnded: boolean): SubagentTotals {
  const { spend, budgetSteps: steps, tally, seen, files, marks } = state;
  return { spend, steps, tally, seen, files, marks, ...(listInterrupted(state, hasEnded) && { isInterrupted: true }) };
}

export function takeSpent(state: RunState, spent: Omit<Spent, 'type'>): void {
  const { spend, steps, tally, seen, files, seq } = spent;
  const call = callAt(state, spent);
  if (!call || (seq ?? Infinity) < (call.spent?.seq ?? 0)) return;
  // A sub-agent that was stopped in a call may find, once it goes on, that the call had not begun.
  if (spent.isInterrupted) markInterrupted(state, call);
  else state.interrupted = state.interrupted.filter((name) => name !== `${call.step}:${call.id}`);
  state.spend = addSpend(addSpend(state.spend, spend), call.spent?.spend ?? NO_SPEND, -1);
  state.budgetSteps += steps - (call.spent?.steps ?? 0);
  state.tally = addTally(addTally(state.tally, tally), call.spent?.tally, -1);
  state.seen = addTally(addTally(state.seen, seen), call.spent?.seen, -1);
  state.marks = addMarks(state.marks, spent.marks);
  if (files && files.id === state.files?.id) state.files = files;
  call.spent = { spend, steps, tally, seen, seq };
}
