/** What the workflow, its activities and its clients say to each other through Temporal. */
import type { RunError } from '../common/errors.js';
import type { AlertTask } from './alert.js';
import type { EndTask } from './end.js';
import type {
  Answer,
  Asked,
  CallPlace,
  Change,
  Decided,
  Message,
  Rejection,
  Result,
  Spent,
  Tries,
  Withdrawn,
} from './entries.js';
import type { Versioned } from './format.js';
import type { StoredOutcome } from './migrate.js';
import type { HeldKeys, Origin, Replay, RunInput } from './input.js';
import type { Labels } from './labels.js';
import type { Entry } from './log.js';
import type { Marks } from './marks.js';
import type { Pickup } from './pool.js';
import type { Returned, Submitted } from './released.js';
import type { Outlook } from './route.js';
import type { Spend } from './prices.js';
import { readPrompt } from './content.js';
import type { OwnCost } from './cost.js';
import type { ModelChoice } from './spec.js';
import type { CallApproval, OpenCall, RunState } from './state.js';

export const RUN_WORKFLOW = 'agentRun';
/** The memo key under which a workflow that serves a run or a batch names it. */
export const OWNER_MEMO = 'longhaulOwner';
export const AGENT_ATTRIBUTE = 'LonghaulAgent';
export const WAITING_ATTRIBUTE = 'LonghaulWaiting';
export const LABELS_ATTRIBUTE = 'LonghaulLabels';

/** What `agentRun` returns. */
export interface RunResult {
  text: string;
  output?: unknown;
  usage: Spend;
}

/** The details of a failed `agentRun`. */
export type RunFailure = RunError;

/** Kept under the memo key `longhaul`, so that a list of runs needs no history. */
export interface RunMemo extends Versioned {
  agent?: string;
  title: string;
  waiting?: 'approval' | 'answer' | 'message';
  labels?: Labels;
  /** As of the last time that it ended or waited. */
  steps: number;
  usd: number;
  /** As of then too. It is absent while a reply that no log has may be on the bill. */
  cost?: OwnCost;
  /** Of a sub-agent. Only format 3 names its top run. */
  parent?: string;
  top?: string;
  batch?: string;
  /** Its calls whose outcome is unknown, as of its end or its last wait. */
  interrupted?: string[];
  /** A fork that is not live, or a sub-agent of one. */
  isExperiment?: true;
  error?: RunError;
  /** Of a batch's run that has ended, so that a whole batch can be read by a search. A long answer is left out. */
  end?: Pick<RunState, 'tally' | 'answer'>;
}

export interface CarryTask extends Versioned {
  from: Origin;
  page: number;
}

export interface OpenTask extends Pick<
  RunInput,
  'agent' | 'model' | 'context' | 'parentContext' | 'files' | 'labels' | 'days'
> {
  isSubagent: boolean;
  /** The model that its request in a message batch is for. */
  choice?: ModelChoice;
  /** It spends its batch's budget, so the default limit in dollars is not for it. */
  isRow?: boolean;
  /** The user has set a limit in dollars, on the run or on its batch. */
  needsPrice?: true;
}

/** Tells a model call where the log stands, without sending it the transcript. */
export interface Cursor {
  /** How many model calls this execution has made before. */
  turn: number;
  /** The entries since the previous call. One that an activity made goes by its `ref`. */
  added: (string | Entry)[];
}

export interface ModelTask extends Versioned {
  step: number;
  cursor: Cursor;
  /** Absent in format 1. */
  agent?: string;
  /** The batch of its top run. Format 2 only says whether there is one. */
  batch?: string;
  inBatch?: true;
  outlook?: Outlook;
  /** For `readReply`. */
  pickup?: Pickup;
}

export const MAX_CALLS_AT_ONCE = 16;

export interface CallTask extends CallPlace, Versioned {
  id: string;
  name: string;
  /** In bytes, for its result. */
  room: number;
  inProgram?: true;
}

/** What a call's idempotency key follows from. */
export interface KeyTask extends Omit<CallTask, 'room'>, Pick<OpenCall, 'input' | 'twin'> {
  runKey: string;
  repeatKeys?: HeldKeys;
}

/** What the hooks round a call need to know. */
export interface HookTask extends CallTask, Pick<OpenCall, 'input'> {
  agent: string;
  /** The agents of the runs above a sub-agent, the top one first. */
  above?: string[];
  context?: unknown;
  /** The context before the agent's schema changed it, if it did. */
  givenContext?: unknown;
  /** What a hook made of `input` in an earlier try. */
  changed?: Change;
}

export interface ToolTask extends HookTask, KeyTask {
  files?: RunState['files'];
  /** The names of the pins that the model has, so that no result stores one again. */
  pinned?: string[];
  /** What the model had read when it wrote the call. */
  marks?: Marks;
  /** As frozen in the spec. Absent for a tool that the model was never offered. */
  idempotent?: boolean;
  /** As frozen in the spec. */
  external?: true;
  /** What was approved, and the proof. */
  approval?: CallApproval;
  /** Those of earlier activities for this call. */
  tries?: Tries;
  /** Why it needs approval if it is not idempotent. */
  guard?: 'fork' | 'reset';
  /** Present in a dry fork. It is empty if that was started by hand, with no origin. */
  replay?: Partial<Replay>;
  /** The failed programs that may have made this call, and how many equal calls its own has made before. */
  reuse?: { programs: string[]; nth?: number };
  /** An earlier try left no outcome: its execution closed under it. */
  cutOff?: true;
  /** The Temporal UI's Reset has rewound the run, which may have made this call before. */
  wasReset?: true;
  /** Why the call must not be tried again: a message came while the run was stopped. */
  withheld?: string;
}

export interface VerifyTask extends Pick<ToolTask, 'step' | 'agent' | 'context' | 'files'> {
  answer: NonNullable<RunState['answer']>;
  timeoutMs: number;
}

/** Ends a call whose outcome came from outside: from a person, an answer, a timer or a sub-agent. */
export type SettleTask = HookTask & Settlement & { subagent?: { id: string; given?: HeldKeys } };
export type Settlement =
  | ({ text: string } & Pick<Result, 'isError' | 'isJson' | 'interrupted' | 'repeat' | 'waited'>)
  | { answer: Answer; repeat?: Result['repeat'] }
  | { result: Result };

export interface Activities {
  carry(task: CarryTask): Promise<StoredOutcome>;
  openRun(task: OpenTask): Promise<StoredOutcome>;
  askModel(task: ModelTask): Promise<StoredOutcome>;
  summarise(task: ModelTask): Promise<StoredOutcome>;
  /** Reads what a message batch made of the step's request. */
  readReply(task: ModelTask): Promise<StoredOutcome>;
  /** Takes a program as far as its next calls. */
  runProgram(task: ModelTask): Promise<StoredOutcome>;
  /** Its outcome is the record that a rejected request was set aside. */
  setAside(task: { rejection: Rejection }): Promise<StoredOutcome>;
  runTool(task: ToolTask): Promise<StoredOutcome>;
  settleCall(task: SettleTask): Promise<StoredOutcome>;
  verifyAnswer(task: VerifyTask): Promise<StoredOutcome>;
  /** `agent` is absent in a sub-agent, whose parent asks in its place. */
  requestApproval(task: { asked: Asked; agent?: string; context?: unknown }): Promise<void>;
  /** Its input is the record that a request has expired. */
  expireRequest(task: { decided: Decided }): Promise<void>;
  announceEnd(task: EndTask): Promise<void>;
  announceAlert(task: AlertTask): Promise<void>;
}

/** Live text and progress are sent for this long after the query `follow`. A follower asks again before then. */
export const FOLLOW_LEASE_MS = 8000;

/** The argument of that query. */
export interface Follower {
  /** It has joined in the middle of a reply, and lacks the beginning. */
  wholeText?: boolean;
}

/** Any task may say that somebody follows the run. */
export interface Followed {
  followed?: true;
}

/** How a workflow reaches its activities in the same process, with no request to the server. */
export type ActivitySink = {
  followed(follower: Follower): void;
  cancelled(): void;
};

/** Prefixed, so that they displace none of a host application's. */
export const activityType = (name: string): string => `longhaul.${name}`;

export interface Signals {
  /** The Temporal UI sends a bare string. */
  message: string | Omit<Message, 'type'>;
  decision: Omit<Decided, 'type'>;
  answer: Pick<Decided, 'callId' | 'by' | 'receipt'> & Answer;
  withdrawn: Withdrawn['via'];
  spent: Omit<Spent, 'type'>;
  approvalNeeded: Asked;
  submitted: Omit<Submitted, 'type'>;
  returned: Omit<Returned, 'type'>;
}

export const ENTRY_SIGNALS = ['message', 'decision', 'answer', 'withdrawn', 'spent'];

/** The entry that a signal adds. Anyone can send one by hand, so one that makes no sense adds none. */
export function signalToEntry(name: string, value: unknown): Entry | undefined {
  if (name === 'message' && typeof value === 'string') return signalToEntry(name, { text: value });
  if (typeof value !== 'object' || !value) return undefined;
  const text = name === 'message' && 'text' in value && readPrompt(value.text);
  if (text) return { ...value, type: 'message', text };
  if (name === 'decision' && 'approved' in value && typeof value.approved === 'boolean') {
    return { ...(value as Signals['decision']), type: 'decided' };
  }
  if (name === 'answer' && 'result' in value) {
    const { result, isBlocks, isError, ...sender } = value as Signals['answer'];
    return { ...sender, type: 'decided', approved: true, answer: { result, isBlocks, isError } };
  }
  if (name === 'withdrawn') return { type: 'withdrawn', via: value as Signals['withdrawn'] };
  if (name === 'submitted' && 'tracker' in value) return { ...(value as Signals['submitted']), type: 'submitted' };
  const returned = value as Signals['returned'];
  const isResult = typeof returned.result === 'object' && returned.result && (returned.spend?.usd ?? 0) >= 0;
  if (name === 'returned' && isResult) return { ...returned, type: 'returned' };
  const spent = value as Signals['spent'];
  return name === 'spent' && spent.spend?.usd >= 0 && spent.steps >= 0 ? { ...spent, type: 'spent' } : undefined;
}

/** Temporal does not encrypt a failure's message, so with encryption on its words are only in the details. */
export const ENCRYPTED_MESSAGE = 'The reason is encrypted. See the details, or run: longhaul show';

/** The reason with which a supervisor hands back a dead worker's activities. */
export const WORKER_DIED = 'The worker died';
