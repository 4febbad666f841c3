import type { RunError } from '../common/errors.js';
import { iso } from '../common/text.js';
import { findPendingRequest, isExternal, needsPerson, pendingRequests } from './approvals.js';
import { joinText, promptToText, type ResultContent, toolUses } from './content.js';
import type { Asked, CallPlace, Decided, GateReason, Result } from './entries.js';
import { apply, fold } from './fold.js';
import type { Labels } from './labels.js';
import type { Ending, Logged, ReplyItem, ResultItem } from './log.js';
import { describeOnlyLive } from './pooled.js';
import type { Spend } from './prices.js';
import { callAt, type RunState } from './state.js';
import { findWarning } from './stuck.js';

export type RunStatus = Ending['status'] | 'running' | 'waiting';

/** A call that waits for its answer from outside. Times are ISO 8601. */
export interface AwaitedCall extends Pick<Asked, 'callId' | 'tool' | 'input'> {
  since: string;
  /** When the wait expires, if it does. */
  until?: string;
  /** The id of the sub-agent's run, if the call is in one. */
  subagent?: string;
}

export interface Approval extends AwaitedCall {
  reason: GateReason;
  /** Why the input that a person approved before could not be used. */
  problem?: string;
  /** Messages to the run that the model has not heard yet. It hears them only after the decision. */
  messages?: string[];
}

export interface Decision extends Pick<Decided, 'callId' | 'approved' | 'by' | 'reason' | 'expired'> {
  at: string;
}

export interface Call {
  id: string;
  name: string;
  input: unknown;
  /** What ran instead, if the approver changed the input. */
  approvedInput?: unknown;
  /** What the model saw. */
  result?: ResultContent;
  isError?: boolean;
  interrupted?: boolean;
  /** A dry fork did not run it, and its origin had not made the same call. */
  held?: boolean;
  /** A dry fork did not run it, and took the result from its origin. */
  replayed?: boolean;
  /** What the tool threw, unless that was a `ToolError` or a `RetryableError`. */
  thrown?: Result['thrown'];
  /** If more than one. */
  attempts?: number;
  durationMs?: number;
  /** The id of its sub-agent's run. */
  subagent?: string;
  decisions?: Decision[];
}

export interface Source {
  url: string;
  title?: string;
}

export interface Step {
  step: number;
  text: string;
  calls: Call[];
  /** The user's messages that the model first saw at this step. */
  messages?: string[];
  /** The pages that `text` cites. */
  sources?: Source[];
  usd?: number;
  durationMs?: number;
  /** Its request went in a message batch. */
  batched?: true;
  /** What `verify` made of `text`. */
  verdict?: { accepted: boolean; reason?: string; durationMs?: number };
  /** What the model was told after these calls, because it keeps repeating them. */
  warning?: string;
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
  historyBytes: number;
  /** The latest 100 calls whose outcome is unknown, as `STEP:CALL`. */
  interrupted?: string[];
  /** The folder that its workspace is a copy of, and whether the run has changed that copy. */
  workspace?: { from: string; isChanged: boolean };
  deadline?: string;
  /** It ended after its deadline, which is no failure. */
  missedDeadline?: true;
  /** Tools that were left out and why, and agents that could not use message batches. */
  notices?: string[];
}

export const runStatus = (state: RunState, ending: Ending | undefined): RunStatus =>
  ending?.status ?? (needsPerson(state) ? 'waiting' : 'running');

export function toUsage({ spend, spec }: RunState): Usage {
  const { usd: _estimate, savedUsd: _saved, ...tokens } = spend;
  return spec && !spec.prices ? tokens : spend;
}

export const toAwaited = ({ callId, tool, input, since = 0, until, via }: Asked): AwaitedCall =>
  defined({ callId, tool, input, since: iso(since), until: until ? iso(until) : undefined, subagent: via?.id });

export function toApproval(asked: Asked, { inbox }: RunState): Approval {
  const messages = inbox.length > 0 ? inbox.map(promptToText) : undefined;
  return defined({ ...toAwaited(asked), reason: asked.reason as GateReason, problem: asked.problem, messages });
}

export function buildReport(id: string, log: Logged[], ending: Ending | undefined, historyBytes: number): RunReport {
  const entries = log.map(({ entry }) => entry);
  const state = fold(entries);
  const opened = entries.findLast((entry) => entry.type === 'opened');
  const notices = [...(opened?.notices ?? []), ...describeOnlyLive(state.seen)];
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
    steps: new StepList(log).steps,
    historyBytes,
    interrupted: state.interrupted.length > 0 ? state.interrupted : undefined,
    workspace: state.files && { from: state.files.source, isChanged: state.files.snapshot !== state.files.base },
    deadline: state.deadline ? iso(state.deadline) : undefined,
    missedDeadline: (ending && ending.at > (state.deadline ?? Infinity)) || undefined,
    notices: notices.length > 0 ? notices : undefined,
  });
}

/** Without undefined fields, so that a report equals its own JSON. */
function defined<T extends object>(value: T): T {
  return Object.fromEntries(Object.entries(value).filter(([, field]) => field !== undefined)) as T;
}

export function citedSources({ content }: ReplyItem): Source[] {
  const citations = content.flatMap((block) => (block.type === 'text' ? (block.citations ?? []) : []));
  const pages = citations.flatMap((cited) =>
    'url' in cited ? [{ url: cited.url, title: cited.title ?? undefined }] : [],
  );
  return [...new Map(pages.map((page) => [page.url, defined(page)])).values()];
}

class StepList {
  readonly steps: Step[] = [];
  readonly #state = fold([]);

  constructor(log: Logged[]) {
    for (const logged of log) {
      this.#take(logged);
      apply(this.#state, logged.entry);
      if (logged.entry.type === 'result') this.#updateStep({ warning: findWarning(this.#state) });
    }
  }

  #take({ entry, at, since }: Logged): void {
    const durationMs = since && at - since;
    switch (entry.type) {
      case 'carried':
        for (const item of entry.items) {
          if (item.type === 'reply') this.#addStep(item, {});
          if (item.type === 'result') this.#setResult(item, {});
        }
        return;
      case 'begun':
        for (const edit of entry.input.edits ?? []) this.#setResult({ type: 'result', ...edit }, {});
        return;
      case 'reply': {
        const messages = entry.heard ? this.#state.inbox.slice(0, entry.heard).map(promptToText) : undefined;
        const { spec, pooled } = this.#state;
        const usd = spec?.prices && (pooled?.returned?.spend ?? entry.spend).usd;
        return this.#addStep(entry, {
          messages,
          usd,
          ...(pooled ? { batched: true, durationMs: at - pooled.at } : { durationMs }),
        });
      }
      case 'result': {
        const { approvedInput } = callAt(this.#state, entry) ?? {};
        return this.#setResult(entry, { attempts: entry.attempts, thrown: entry.thrown, durationMs, approvedInput });
      }
      case 'verdict':
        return this.#updateStep({ verdict: defined({ accepted: !entry.refusal, reason: entry.refusal, durationMs }) });
      case 'delegated':
        return this.#update(entry, { subagent: entry.child });
      case 'decided': {
        const place = findPendingRequest(this.#state, entry);
        if (!place || isExternal(place)) return;
        const { callId, approved, by, reason, expired } = entry;
        const decision = defined({ callId, approved, by, reason, expired, at: iso(at) });
        return this.#update(place, { decisions: [...(this.#callAt(place)?.decisions ?? []), decision] });
      }
      default:
        return;
    }
  }

  #addStep(reply: ReplyItem, more: Partial<Step>): void {
    const calls = toolUses(reply.content).map(({ id, name, input }) => ({ id, name, input }));
    const sources = citedSources(reply);
    const step = { step: reply.step, text: joinText(reply.content), calls, ...more };
    this.steps.push(defined({ ...step, sources: sources.length > 0 ? sources : undefined }));
  }

  #setResult(result: ResultItem, more: Partial<Call>): void {
    for (const flag of ['interrupted', 'held', 'replayed'] as const) delete this.#callAt(result)?.[flag];
    const { content, isError = false, interrupted, held, replayed } = result;
    this.#update(result, { result: content, isError, interrupted, held, replayed, ...more });
  }

  #updateStep(fields: Partial<Step>): void {
    Object.assign(this.steps.at(-1) ?? {}, defined(fields));
  }

  #update(place: CallPlace, fields: Partial<Call>): void {
    Object.assign(this.#callAt(place) ?? {}, defined(fields));
  }

  #callAt({ step, index }: CallPlace): Call | undefined {
    return this.steps.findLast((each) => each.step === step)?.calls[index];
  }
}
