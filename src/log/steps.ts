/** A run's steps and calls, as its report shows them. */
import { iso } from '../common/text.js';
import { findPendingRequest, isExternal } from './approvals.js';
import { joinText, promptToText, type ResultContent, toolUses } from './content.js';
import type { CallPlace, Change, Decided, Result, Switched } from './entries.js';
import { apply, fold } from './fold.js';
import { isOldFormat } from './format.js';
import type { Logged, ReplyItem, ResultItem } from './log.js';
import { describeSwitch } from './models.js';
import { callAt } from './state.js';
import { findWarning } from './stuck.js';

export interface Decision extends Pick<Decided, 'callId' | 'approved' | 'by' | 'reason' | 'expired'> {
  at: string;
  /** Why the tool refused the input that this approval put in place of the model's. Nothing ran. */
  problem?: string;
}

export interface Call {
  id: string;
  name: string;
  input: unknown;
  /** What runs instead, if the approver changed the input. */
  approvedInput?: unknown;
  /** What runs instead, if a `beforeCall` changed the input, and that hook's agent. */
  changed?: Change;
  /** The agent whose `beforeCall` kept it from running. */
  deniedBy?: string;
  /** The agent whose `afterCall` changed its result. */
  rewrittenBy?: string;
  /** What the model saw. */
  result?: ResultContent;
  isError?: boolean;
  interrupted?: boolean;
  /** A dry fork did not run it, and its origin had not made the same call. */
  held?: boolean;
  /** A dry fork did not run it, and took the result from its origin. */
  replayed?: boolean;
  /** A failed program had made the same call, and this one took its result. */
  reused?: boolean;
  /** What the tool threw, unless that was a `ToolError` or a `RetryableError`. */
  thrown?: Result['thrown'];
  /** If more than one. */
  attempts?: number;
  /** From its first try to its result, without any wait for approval. */
  durationMs?: number;
  /** The id of its sub-agent's or its program's run. */
  subagent?: string;
  /** How many calls its program has made, and the latest 100 of them. The program's own run has all. */
  program?: { count: number; calls: Call[] };
  decisions?: Decision[];
}

export interface Source {
  url: string;
  title?: string;
}

export interface Step {
  step: number;
  /** Who answered. */
  model?: string;
  /** Why it took over from the model of the step before. */
  switched?: string;
  text: string;
  /** The model's summary of its thinking. */
  thinking?: string;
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

export const listSteps = (log: Logged[]): Step[] => new StepList(log).steps;

/** Without undefined fields, so that a report equals its own JSON. */
export function defined<T extends object>(value: T): T {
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
  /** When each call began that outlasts one activity, as a sub-agent's does. */
  readonly #begunAt = new Map<Call | undefined, number>();
  #switched: string | undefined;

  constructor(log: Logged[]) {
    for (const logged of log) {
      this.#take(logged);
      apply(this.#state, logged.entry);
      if (logged.entry.type === 'result') this.#updateStep({ warning: findWarning(this.#state) });
      if ('index' in logged.entry && logged.entry.type !== 'result') this.#showEdit(logged.entry);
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
        if (entry.input.from?.step !== undefined) this.#begunAt.clear();
        for (const edit of entry.input.edits ?? []) this.#setResult({ type: 'result', ...edit }, {});
        return;
      case 'reply': {
        const messages = entry.heard ? this.#state.inbox.slice(0, entry.heard).map(promptToText) : undefined;
        const { spec, pooled } = this.#state;
        const usd = this.#state.program ? undefined : spec?.prices && (pooled?.returned?.spend ?? entry.spend).usd;
        const switched = this.#switched;
        this.#switched = undefined;
        return this.#addStep(entry, {
          model: isOldFormat(this.#state) ? undefined : spec?.model,
          switched,
          messages,
          usd,
          ...(pooled ? { batched: true, durationMs: at - pooled.at } : { durationMs }),
        });
      }
      case 'result': {
        const { attempts, thrown, reused, changed, deniedBy, rewrittenBy } = entry;
        const begunAt = this.#begunAt.get(this.#callAt(entry)) ?? since;
        const hooks = { changed, deniedBy, rewrittenBy };
        return this.#setResult(entry, { attempts, thrown, reused, durationMs: begunAt && at - begunAt, ...hooks });
      }
      case 'switched':
        // A try at the first model that fails is no change of who answers.
        this.#switched = entry.cause && this.#isOtherModel(entry) ? describeSwitch(entry) : undefined;
        return;
      case 'verdict':
        return this.#updateStep({ verdict: defined({ accepted: !entry.refusal, reason: entry.refusal, durationMs }) });
      case 'delegated':
      case 'sleep':
      case 'awaiting':
      case 'postponed': {
        const call = this.#callAt(entry);
        // What a release stored reads as it did then, with the time of the last activity alone.
        if (!this.#begunAt.has(call) && !isOldFormat(this.#state)) this.#begunAt.set(call, since ?? at);
        if (entry.type !== 'delegated') return;
        const runsProgram = call && this.#state.spec?.traits[call.name]?.runsProgram;
        return this.#update(entry, { subagent: entry.child, program: runsProgram && { count: 0, calls: [] } });
      }
      case 'gated': {
        const call = this.#callAt(entry);
        this.#begunAt.delete(call);
        return void Object.assign(call?.decisions?.at(-1) ?? {}, defined({ problem: entry.problem }));
      }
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

  #isOtherModel({ spec, cause }: Switched): boolean {
    return (cause !== 'outage' && cause !== 'billing') || spec.model !== this.steps.at(-1)?.model;
  }

  #addStep(reply: ReplyItem, more: Partial<Step>): void {
    const calls = toolUses(reply.content).map(({ id, name, input }) => ({ id, name, input }));
    const sources = citedSources(reply);
    const thinking = reply.content.map((block) => (block.type === 'thinking' ? block.thinking : '')).join('');
    const step = { step: reply.step, text: joinText(reply.content), thinking: thinking || undefined, calls, ...more };
    this.steps.push(defined({ ...step, sources: sources.length > 0 ? sources : undefined }));
  }

  /** An edit shows while its call runs, and goes if the tool refuses it. */
  #showEdit(place: CallPlace): void {
    const [open, shown] = [callAt(this.#state, place), this.#callAt(place)];
    if (!open || !shown) return;
    delete shown.approvedInput;
    delete shown.changed;
    this.#update(place, { approvedInput: open.approvedInput, changed: open.changed });
  }

  #setResult(result: ResultItem, more: Partial<Call>): void {
    for (const flag of ['interrupted', 'held', 'replayed', 'deniedBy', 'rewrittenBy'] as const)
      delete this.#callAt(result)?.[flag];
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

export const SHOWN_PROGRAM_CALLS = 100;

/** A program has a run of its own, so its calls are in another log than the call that started it. */
export async function addProgramCalls(steps: Step[], readLog: (id: string) => Promise<Logged[]>): Promise<void> {
  for (const call of steps.flatMap(({ calls }) => calls)) {
    if (!call.program || !call.subagent) continue;
    const log = await readLog(call.subagent);
    const made = listSteps(log).flatMap(({ calls }) => calls);
    const count = fold(log.map(({ entry }) => entry)).program?.calls ?? 0;
    call.program = { count, calls: made.slice(-SHOWN_PROGRAM_CALLS) };
  }
}
