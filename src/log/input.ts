import type { Files } from './files.js';
import type { Versioned } from './format.js';
import { type Labels, labelsProblem } from './labels.js';
import { readPrompt, type ResultContent } from './content.js';
import type { Marks } from './marks.js';
import type { Pin } from './pin.js';
import type { Queued } from './pool.js';
import type { Outlook } from './route.js';
import type { AgentSpec, Budget, DailyLimit } from './spec.js';

/** A place in a run's log: the end of one execution or, for a fork, the end of a step in it. */
export interface Origin {
  id: string;
  execution: string;
  step?: number;
  /** Continue-as-new: the run keeps its frozen spec and its counts of failures. */
  seamless?: true;
}

/** The call whose sub-agent a run is. */
export interface Parent {
  id: string;
  step: number;
  index: number;
  depth: number;
  /** The top run, its batch, and the number of the report that announced this sub-agent. */
  top: string;
  batch?: string;
  seq: number;
}

/** Where a dry fork and its sub-agents find the results of the calls that they must not make. */
export interface Replay {
  /** The id of the run that was forked, and the key in its state. */
  origin: string;
  key: string;
  /** The id of the fork. */
  fork: string;
}

/** The idempotency keys of calls that may have had their effect, by fingerprint. */
export type HeldKeys = Record<string, { key: string; step: number; tool?: string }>;

export interface Opened {
  type: 'opened';
  spec: AgentSpec;
  service: {
    /** It has our search attributes. */
    searchable: boolean;
    /** It has the one for labels too. */
    indexesLabels?: boolean;
    /** Payloads are encrypted, so text stays out of failure messages, which are not. */
    sealed: boolean;
  };
  notices?: string[];
  files?: Files;
  pins?: Pin[];
}

export type Prepared = (Opened | Queued) & { ref?: string };

/** The workflow's input. `{ agent, prompt }` starts a run; the rest is optional, or set by longhaul. */
export interface RunInput extends Versioned {
  /** Default: the worker's first agent. */
  agent?: string;
  prompt?: ResultContent;
  /** The id of `prompt` as a message. */
  messageId?: string;
  /** JSON for the agent's tools and hooks. */
  context?: unknown;
  /** What its parent's schema made of `context`. A sub-agent without a schema of its own gets this. */
  parentContext?: unknown;
  labels?: Labels;
  /** Waits for another message after each answer. */
  chat?: boolean;
  budget?: Partial<Budget>;
  model?: string;
  /** Calls that are not idempotent need approval: in a fork, or in a sub-agent of a run that was reset. If `dry`, they never run. */
  guarded?: boolean | 'reset' | 'dry';
  replay?: Replay;
  /** Goes on from here: continue-as-new, resume, fork, or a message to a run that has ended. */
  from?: Origin;
  /** Lets the sender of `prompt` find it in the log. */
  receipt?: string;
  /** Results that a fork replaces. */
  edits?: { step: number; index: number; id: string; content: string }[];
  parent?: Parent;
  /** The batch whose budget and concurrency this run shares. */
  batch?: string;
  /** Its batch has a limit in dollars that the user set. */
  needsPrice?: true;
  /** What its ledger has granted it, under that number. */
  grant?: { seq: number; allowance?: Partial<Budget>; hasSlot: boolean };
  /** Its first entries, if its batch has made them. */
  prepared?: Prepared[];
  outlook?: Outlook;
  /** Its parent's workspace, which it shares. */
  files?: Files;
  /** The idempotency keys that its parent holds. */
  repeatKeys?: HeldKeys;
  /** The agents of the runs above it, the top one first, and what those runs have read. */
  above?: string[];
  marks?: Marks;
  /** For a program: the runs of its parent's programs that have failed. */
  failedPrograms?: string[];
  /** The daily budgets of those runs. */
  days?: DailyLimit[];
}

export const MAX_DEPTH = 5;

export function budgetProblem(budget: Partial<Budget> | undefined): string | undefined {
  const bad = Object.entries(budget ?? {}).find(
    ([key, limit]) => limit !== undefined && !(['usd', 'steps'].includes(key) && Number.isFinite(limit) && limit > 0),
  );
  return bad && `a budget is { usd, steps }, each a number above 0, not ${bad[0]}: ${bad[1]}`;
}

/** Every call's task holds a copy. */
const MAX_CONTEXT_CHARS = 250_000;

export function contextProblem(context: unknown): string | undefined {
  if ((JSON.stringify(context)?.length ?? 0) <= MAX_CONTEXT_CHARS) return undefined;
  return `the context is over ${MAX_CONTEXT_CHARS} characters of JSON. Put ids in it, and let tools fetch the rest`;
}

/** Input also comes from the Temporal UI, schedules and other languages, where nothing has checked it. */
export function inputProblem(input: RunInput | undefined): string | undefined {
  if (!readPrompt(input?.prompt) && (!input?.from || input.prompt !== undefined)) {
    return 'the prompt is empty. The input of a run is { "agent": "NAME", "prompt": "TEXT" }';
  }
  const { agent, model, from, edits, budget } = input ?? {};
  const names = [agent ?? '', model ?? '', ...(from ? [from.id, from.execution] : [])];
  if (names.some((name) => typeof name !== 'string') || !Array.isArray(edits ?? [])) {
    return 'its input has a field of the wrong type. The input of a run is { "agent": "NAME", "prompt": "TEXT" }';
  }
  return budgetProblem(budget) ?? labelsProblem(input?.labels) ?? contextProblem(input?.context);
}

export const markExperiment = ({ guarded }: Pick<RunInput, 'guarded'>): { isExperiment?: true } =>
  guarded === true || guarded === 'dry' ? { isExperiment: true } : {};
