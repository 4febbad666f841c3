import type { RunError } from '../common/errors.js';
import { brief } from '../common/text.js';
import { addDecision, addRequest, withdrawRequest } from './approvals.js';
import { closeCall, setPhase, startCall, takeSpent } from './calls.js';
import { joinText, promptToText, readPrompt, removeMedia, toolUses } from './content.js';
import type { Begun, Discarded, Message, Opened, Overflow, Reply, Summary } from './entries.js';
import { isOldFormat } from './format.js';
import { inheritKeys, offerKeys } from './keys.js';
import type { Carried, Entry } from './log.js';
import { addMarks, markServerResults } from './marks.js';
import { escalate, identifyModel, takeSwitch } from './models.js';
import { keepPins, sumPins, takePins } from './pinning.js';
import { closePooled, dropIfChanged, isAwaited, takeQueued, takeReturned, takeSubmitted } from './pooled.js';
import { addSpend, NO_SPEND } from './prices.js';
import { openProgram } from './program.js';
import { findRejection, takeSetAside } from './set-aside.js';
import { addSize, measure } from './size.js';
import { emptyState, hasMessage, mayHaveRun, type RunState, saveState } from './state.js';
import { openStep } from './stuck.js';
import { addTally, tallyCost } from './tally.js';
import { acceptAnswer, takeAnswer, takeVerdict } from './verdict.js';

const MAX_SETBACKS = 3;
const MAX_PAUSES = 30;
const MAX_MESSAGE_IDS = 1000;

export function fold(log: Iterable<Entry>): RunState {
  const state = emptyState();
  for (const entry of log) apply(state, entry);
  return state;
}

/** Moves `state` past one entry. The workflow and every reader of its history share this function. */
export function apply(state: RunState, entry: Entry): void {
  if (entry.type === 'returned' && !isAwaited(state, entry)) return;
  addTotals(state, entry);
  take(state, entry);
  if ('wasPooled' in entry) closePooled(state, entry);
}

function addTotals(state: RunState, entry: Entry): void {
  if (entry.type !== 'spent' && 'seen' in entry) state.seen = addTally(state.seen, entry.seen);
  if (entry.type !== 'spent' && 'spend' in entry && entry.spend) {
    state.spend = addSpend(state.spend, entry.spend);
    if (state.spec && !state.program) state.tally = addTally(state.tally, tallyCost(state.spec, entry.spend.usd));
    state.outage = entry.type === 'wasted' ? (entry.outage ?? state.outage) : undefined;
  }
}

function take(state: RunState, entry: Entry): void {
  switch (entry.type) {
    case 'carried':
      return inherit(state, entry);
    case 'begun':
      return begin(state, entry);
    case 'opened':
      return open(state, entry);
    case 'upgraded':
      return void (state.format = entry.format);
    case 'message':
      return addMessage(state, entry);
    case 'reply':
      return takeReply(state, entry);
    case 'verdict':
      return takeVerdict(state, entry);
    case 'discarded':
    case 'overflow':
      return takeFailedRequest(state, entry);
    case 'setAside':
      return takeSetAside(state, entry);
    case 'summary':
      return restartContext(state, entry);
    case 'retired':
      if (entry.container) state.container = undefined;
      if (entry.messages === 'waiting') state.inbox = state.inbox.map((message) => removeMedia(message, entry.reason));
      return;
    case 'wasted':
      return;
    case 'switched':
      return takeSwitch(state, entry);
    case 'queued':
      return takeQueued(state, entry);
    case 'submitted':
      return takeSubmitted(state, entry);
    case 'returned':
      return takeReturned(state, entry);
    case 'started':
      return startCall(state, entry);
    case 'postponed':
    case 'gated':
    case 'awaiting':
    case 'sleep':
    case 'delegated':
      return setPhase(state, entry);
    case 'result':
      return closeCall(state, entry);
    case 'asked':
      return addRequest(state, entry);
    case 'decided':
      return addDecision(state, entry);
    case 'withdrawn':
      return withdrawRequest(state, entry);
    case 'spent':
      return takeSpent(state, entry);
  }
}

function inherit(state: RunState, { state: saved, format = 1 }: Carried): void {
  if (!saved) return;
  Object.assign(state, saveState(saved), { format });
  if (isOldFormat(state)) state.marks = state.replyMarks = { hasUnmarked: true };
}

function begin(state: RunState, { execution, input, wasReset }: Begun): void {
  if (input.from?.step !== undefined) fork(state, input);
  if (wasReset) state.wasReset = true;
  state.batch = input.batch ?? state.batch;
  if (input.from?.seamless) return;
  const prompt = readPrompt(input.prompt);
  state.key ||= execution;
  state.givenContext = input.context ?? state.givenContext;
  state.labels = input.labels ?? state.labels;
  state.title ||= brief(promptToText(prompt), 200);
  state.agent = input.agent ?? state.agent;
  state.model = input.model ?? state.model;
  state.chat = input.chat ?? state.chat;
  state.guarded = input.guarded ?? state.guarded;
  if (input.replay) state.replay = input.replay;
  if (input.above) state.above = input.above;
  if (input.marks) state.marks = addMarks(state.marks, input.marks);
  if (input.repeatKeys && !input.from) state.repeatKeys = inheritKeys(input.repeatKeys);
  state.budget = { ...state.budget, ...input.budget };
  Object.assign(state, { setbacks: 0, pauses: 0, outage: undefined, failure: undefined });
  // A sub-agent is started again when its parent goes on, which is no fresh start.
  if (!input.parent) restartCounts(state);
  state.context.overflowed &&= state.context.compactable;
  if (prompt) addMessage(state, { text: prompt, id: input.messageId });
  if (input.failedPrograms) state.failedPrograms = input.failedPrograms;
  for (const call of state.calls) call.withheld = state.inbox.length > 0 || undefined;
  if (state.inbox.length > 0) delete state.unverified;
  if (state.pooled && state.inbox.length > state.pooled.heard) state.pooled.isOutdated = true;
  state.deadline = input.outlook?.deadline;
}

function open(state: RunState, { spec, service, files, pins }: Opened): void {
  dropIfChanged(state, spec);
  Object.assign(state, { format: spec.format, agent: spec.name, spec, service, files });
  takePins(state, pins);
  openProgram(state);
  if (!spec.verify) acceptAnswer(state);
  // In format 1 the open calls ran first, whatever message waited.
  if (spec.format < 2) for (const call of state.calls) delete call.withheld;
}

/** A fork keeps the conversation and nothing that belongs to the original: not its bill, inbox, decisions or keys. */
function fork(state: RunState, { prompt, guarded }: Begun['input']): void {
  Object.assign(state, { key: '', spend: NO_SPEND, budgetSteps: 0, requests: [], askedIds: {}, repeatKeys: {} });
  Object.assign(state, { tally: {}, seen: {}, pooled: undefined, abandoned: undefined, poolFailures: 0 });
  delete state.lastRequest;
  delete state.cutAt;
  delete state.offeredKeys;
  delete state.rejection;
  delete state.mayBeRefused;
  delete state.wasReset;
  delete state.batch;
  delete state.messageIds;
  delete state.replay;
  state.inbox = state.step === 0 && prompt === undefined ? state.inbox.slice(0, 1) : [];
  if (state.step === 0 && prompt !== undefined) state.title = '';
  state.calls = state.calls.map((call) => {
    const { step, index, id, name, input, phase } = call;
    return { step, index, id, name, input, ...(mayHaveRun(call) && guarded !== 'dry' && { phase }) };
  });
}

function addMessage(state: RunState, { text, id }: Pick<Message, 'text' | 'id'>): void {
  if (hasMessage(state, id)) return;
  if (id !== undefined) state.messageIds = [...(state.messageIds ?? []), id].slice(-MAX_MESSAGE_IDS);
  state.inbox.push(text);
  // A program's own open calls still take up what the earlier ones have done.
  if (!state.program) delete state.failedPrograms;
  restartCounts(state);
}

function restartCounts(state: RunState): void {
  delete state.refusals;
  delete state.repeats;
}

function takeReply(state: RunState, reply: Reply): void {
  const { step, stop, content } = reply;
  const heard = state.inbox.splice(0, reply.heard ?? 0).map(measure);
  const { bytes } = heard.reduce(addSize, state.context);
  const pinnedTokens = state.context.pinnedTokens || (heard[0]?.tokens ?? 0);
  state.context = { tokens: reply.tokens, bytes, pinnedTokens, compactable: true, overflowed: false };
  Object.assign(state, { step, stop, container: reply.container ?? state.container });
  Object.assign(state, {
    lastRequest: reply.request,
    poolFailures: 0,
    cutAt: undefined,
    rejection: undefined,
    mayBeRefused: undefined,
  });
  if (state.spec && !isOldFormat(state)) state.repliedBy = identifyModel(state.spec);
  state.marks = state.replyMarks = isOldFormat(state) ? { hasUnmarked: true } : markServerResults(state.marks, content);
  state.calls = toolUses(content).map(({ id, name, input }, index) => {
    const nth = reply.nth?.[index];
    return { step, index, id, name, input, ...(nth && { nth }) };
  });
  if (state.program) state.program.calls += state.calls.length;
  else state.budgetSteps++;
  offerKeys(state);
  state.serverCallOpen = stop === 'paused' || (stop === 'calls' && hasOpenServerCall(reply));
  if (stop === 'answer') takeAnswer(state, { text: joinText(content), output: reply.output });
  openStep(state, reply);

  if (stop === 'invalid') setBack(state, { type: 'InvalidOutput', message: reply.feedback ?? '' });
  else state.setbacks = 0;
  state.pauses = stop === 'paused' ? state.pauses + 1 : 0;
  if (state.pauses >= MAX_PAUSES) {
    state.failure = { type: 'InvalidReply', message: `The API paused this turn ${MAX_PAUSES} times in a row.` };
  }
}

function hasOpenServerCall({ content }: Reply): boolean {
  const answered = new Set(content.map((block) => 'tool_use_id' in block && block.tool_use_id));
  return content.some((block) => block.type === 'server_tool_use' && !answered.has(block.id));
}

function setBack(state: RunState, error: RunError, final = false): void {
  if (error.type === 'InvalidOutput' && escalate(state, 'invalid')) state.setbacks = 0;
  else if (++state.setbacks >= MAX_SETBACKS || final) state.failure = error;
}

function takeFailedRequest(state: RunState, entry: Discarded | Overflow): void {
  if (entry.type === 'overflow') takeOverflow(state, entry);
  else setBack(state, entry.error, entry.final);
  // A failure of another kind, as in a resume, leaves the cause of the earlier one in place.
  if (state.failure) state.rejection = findRejection(state, entry) ?? state.rejection;
}

function takeOverflow(state: RunState, { error, window, final }: Overflow): void {
  if (window && state.spec) state.spec = { ...state.spec, limits: { ...state.spec.limits, context: window } };
  state.context.overflowed = true;
  if (final || !state.context.compactable || state.serverCallOpen) state.failure = error;
}

function restartContext(state: RunState, { text, room }: Summary): void {
  const { pinnedTokens } = state.context;
  state.pinned &&= keepPins(state, room);
  const size = [measure(text), sumPins(state.pinned)].reduce(addSize, { tokens: pinnedTokens, bytes: 0 });
  state.context = { ...size, pinnedTokens, compactable: false, overflowed: false };
  state.setbacks = 0;
  state.budgetSteps++;
}
