import type { RunError } from '../common/errors.js';
import { iso } from '../common/text.js';
import { isExternal, needsPerson, pendingRequests } from './approvals.js';
import { listInterrupted } from './calls.js';
import { promptToText } from './content.js';
import type { Asked, GateReason } from './entries.js';
import { fold } from './fold.js';
import type { Labels } from './labels.js';
import type { Ending, Logged } from './log.js';
import { describeOnlyLive } from './pooled.js';
import type { Spend } from './prices.js';
import { describeSetAside } from './set-aside.js';
import type { RunState } from './state.js';
import { defined, listSteps, type Step } from './steps.js';

export type RunStatus = Ending['status'] | 'running' | 'waiting';

/** A call that waits for its answer from outside. Times are ISO 8601. */
export interface AwaitedCall extends Pick<Asked, 'callId' | 'tool' | 'input'> {
  since: string;
  /** When the wait expires, if it does. */
  until?: string;
  /** The id of the sub-agent's run, if the call is in one. */
  subagent?: string;
  /** The code of the program that the call comes from. */
  program?: string;
}

export interface Approval extends AwaitedCall {
  reason: GateReason;
  /** More about the reason, such as what the run has read and where the input would go. */
  why?: string;
  /** Why the input that a person approved before could not be used. */
  problem?: string;
  /** Messages to the run that the model has not heard yet. It hears them only after the decision. */
  messages?: string[];
}

/** `usd` is absent if the model's price is unknown. */
export type Usage = Omit<Spend, 'usd'> & { usd?: number };

export interface RunReport<Output = unknown> {
  id: string;
  agent: string;
  status: RunStatus;
  /** The latest final answer. */
  text?: string;
  output?: Output;
  error?: RunError;
  usage: Usage;
  approvals: Approval[];
  awaiting: AwaitedCall[];
  context?: unknown;
  labels?: Labels;
  steps: Step[];
  /** The user's messages that no step has yet. The model gets them when the run goes on. */
  unanswered?: string[];
  historyBytes: number;
  /** The latest 100 calls whose outcome is unknown, as `STEP:CALL`. */
  interrupted?: string[];
  /** The folder that its workspace is a copy of, and whether the run has changed that copy. */
  workspace?: { from: string; isChanged: boolean };
  deadline?: string;
  /** It ended after its deadline, which is no failure. */
  missedDeadline?: true;
  /** Tools that were left out and why, messages that were set aside, and agents that could not use message batches. */
  notices?: string[];
}

export const runStatus = (state: RunState, ending: Ending | undefined): RunStatus =>
  ending?.status ?? (needsPerson(state) ? 'waiting' : 'running');

export function toUsage({ spend, spec }: RunState): Usage {
  const { usd: _estimate, savedUsd: _saved, ...tokens } = spend;
  return spec && !spec.prices ? tokens : { ...spend };
}

export function toAwaited({ callId, tool, input, since = 0, until, via, program }: Asked): AwaitedCall {
  const times = { since: iso(since), until: until ? iso(until) : undefined };
  return defined({ callId, tool, input, ...times, subagent: via?.id, program });
}

export function toApproval(asked: Asked, { inbox }: RunState): Approval {
  const messages = inbox.length > 0 ? inbox.map(promptToText) : undefined;
  const { reason, why, problem } = asked;
  return defined({ ...toAwaited(asked), reason: reason as GateReason, why, problem, messages });
}

export function buildReport(id: string, log: Logged[], ending: Ending | undefined, historyBytes: number): RunReport {
  const entries = log.map(({ entry }) => entry);
  const state = fold(entries);
  const opened = entries.findLast((entry) => entry.type === 'opened');
  const setAside = entries.filter((entry) => entry.type === 'setAside').map(describeSetAside);
  const notices = [...(opened?.notices ?? []), ...setAside, ...describeOnlyLive(state.seen)];
  const requests = ending ? [] : pendingRequests(state);
  return defined({
    id,
    agent: state.agent ?? '',
    status: runStatus(state, ending),
    text: state.answer?.text,
    output: state.answer?.output,
    error: ending?.error,
    usage: toUsage(state),
    approvals: requests.filter((request) => !isExternal(request)).map((request) => toApproval(request, state)),
    awaiting: requests.filter(isExternal).map(toAwaited),
    context: state.givenContext,
    labels: state.labels,
    steps: listSteps(log),
    unanswered: state.inbox.length > 0 ? state.inbox.map(promptToText) : undefined,
    historyBytes,
    interrupted: listInterrupted(state, !!ending),
    workspace: state.files && { from: state.files.source, isChanged: state.files.snapshot !== state.files.base },
    deadline: state.deadline ? iso(state.deadline) : undefined,
    missedDeadline: (ending && ending.at > (state.deadline ?? Infinity)) || undefined,
    notices: notices.length > 0 ? notices : undefined,
  });
}
