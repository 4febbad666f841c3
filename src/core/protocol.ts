/** What the workflow, its activities and its clients say to each other through Temporal. */
import type { RunError } from './errors.js';
import type { Origin, RunInput } from './input.js';
import type { Asked, CallPlace, Decided, Entry, Message, Outcome, Result, Spent } from './log.js';
import type { Spend } from './prices.js';
import type { RunState } from './state.js';

export const RUN_WORKFLOW = 'agentRun';
export const AGENT_ATTRIBUTE = 'LonghaulAgent';
export const WAITING_ATTRIBUTE = 'LonghaulWaiting';

/** What `agentRun` returns. */
export interface RunResult {
  text: string;
  output?: unknown;
  usage: Spend;
}

/** The details of a failed `agentRun`. With `shareSpent`, its parent may have more to give. */
export type RunFailure = RunError & { shareSpent?: true };

/** Kept under the memo key `longhaul`, so that a list of runs needs no history. */
export interface RunMemo {
  agent?: string;
  title: string;
  waiting?: 'approval' | 'message';
  /** As of the last time that it ended or waited. */
  steps: number;
  usd: number;
  parent?: string;
  batch?: string;
}

export interface OpenTask extends Pick<RunInput, 'agent' | 'model'> {
  isSubagent: boolean;
  /** The user has set a limit in dollars, on the run or on its batch. */
  needsPrice?: true;
}

/**
 * Where the log stands: the entries since the execution's previous model call, whose number was `turn - 1`. An entry
 * that an activity made goes by its `ref`.
 */
export interface Cursor {
  turn: number;
  added: (string | Entry)[];
}

export interface ModelTask {
  step: number;
  cursor: Cursor;
  usdLeft: number;
}

export interface CallTask extends CallPlace {
  id: string;
  name: string;
  /** In bytes, for its result. */
  room: number;
}

export interface ToolTask extends CallTask {
  input: unknown;
  agent: string;
  runKey: string;
  /** As frozen in the spec. Absent for a tool that the model was never offered. */
  idempotent?: boolean;
  approved?: true;
  /** Why it needs approval if it is not idempotent. */
  guard?: 'fork' | 'reset';
  /** An earlier try left no outcome: its execution closed under it. */
  cutOff?: true;
  /** The Temporal UI's Reset has rewound the run, which may have made this call before. */
  wasReset?: true;
  repeatKeys?: RunState['repeatKeys'];
}

/** Ends a call whose outcome came from a person, a timer or a sub-agent. */
export interface SettleTask extends CallTask, Pick<Result, 'isError' | 'interrupted' | 'repeat'> {
  text: string;
}

export interface Activities {
  carry(task: { from: Origin; page: number }): Promise<Outcome>;
  openRun(task: OpenTask): Promise<Outcome>;
  askModel(task: ModelTask): Promise<Outcome>;
  summarise(task: ModelTask): Promise<Outcome>;
  runTool(task: ToolTask): Promise<Outcome>;
  settleCall(task: SettleTask): Promise<Outcome>;
  /** `agent` is absent in a sub-agent, whose parent asks in its place. */
  requestApproval(task: { asked: Asked; agent?: string }): Promise<void>;
}

/** Prefixed, so that they displace none of a host application's. */
export const activityType = (name: string): string => `longhaul.${name}`;

/** The end of a text that is being written, and where in the whole text it begins. */
export interface Tail {
  from: number;
  text: string;
}

/** Heartbeat details: what a later attempt, or a follower, needs to know of this one. */
export interface Beat {
  /** Tries that ended in a throw or a timeout. Crashes do not count. */
  failures: number;
  /** Why the last of them did. */
  reason?: string;
  /** The fence: set while a tool's body may be running, in the worker that it names. */
  running?: { worker: string; until: number };
  starts?: number;
  progress?: string;
  failingSince?: number;
  /** What broken streams have cost. */
  wasted?: Spend;
  /** Names the stream that `text` and `thinking` come from. */
  sample?: string;
  text?: Tail;
  thinking?: Tail;
}

export interface Signals {
  /** The Temporal UI sends a bare string. */
  message: string | Omit<Message, 'type'>;
  decision: Omit<Decided, 'type'>;
  spent: Omit<Spent, 'type'>;
  approvalNeeded: Asked;
  /** From its batch: the total that the run may reach, or why it gets no more. */
  allowance: { usd: number } | { refused: string };
}

/** The entry that a signal adds. Anyone can send one by hand, so one that makes no sense adds none. */
export function entryOfSignal(name: string, value: unknown): Message | Decided | Spent | undefined {
  if (name === 'message' && typeof value === 'string') return entryOfSignal(name, { text: value });
  if (typeof value !== 'object' || !value) return undefined;
  if (name === 'message' && 'text' in value && typeof value.text === 'string' && value.text.trim()) {
    return { ...value, type: 'message', text: value.text.toWellFormed() };
  }
  if (name === 'decision' && 'approved' in value && typeof value.approved === 'boolean') {
    return { ...(value as Signals['decision']), type: 'decided' };
  }
  return name === 'spent' && 'spend' in value ? { ...(value as Signals['spent']), type: 'spent' } : undefined;
}

/** Temporal does not encrypt a failure's message, so with encryption on its words are only in the details. */
export const SEALED_MESSAGE = 'The reason is encrypted. See the details, or run: longhaul show';
