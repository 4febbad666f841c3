import type { RunError } from '../common/errors.js';
import {
  type Answer,
  type Asked,
  type Awaiting,
  type CallPlace,
  type Change,
  type Decided,
  type Delegated,
  type Gated,
  type GateReason,
  type Opened,
  type Outage,
  type Postponed,
  type Rejection,
  type Reply,
  samePlace,
  type Sleep,
  type Spent,
  type Started,
} from './entries.js';
import type { HeldKeys, Replay } from './input.js';
import type { Files } from './files.js';
import type { Labels } from './labels.js';
import type { Marks } from './marks.js';
import type { Pinned } from './pin.js';
import { NO_SPEND, type Spend } from './prices.js';
import type { ResultContent } from './content.js';
import type { PooledRequest } from './released.js';
import type { LastRequest } from './route.js';
import type { Size } from './size.js';
import type { AgentSpec, Budget, SwitchCause } from './spec.js';
import type { Tally } from './tally.js';
import { FORMAT } from './format.js';

export interface CallApproval {
  reason: GateReason;
  why?: string;
  proof?: string;
  /** The input is the approver's, not the model's. */
  isEdited?: true;
}

export interface OpenCall extends CallPlace {
  id: string;
  name: string;
  input: unknown;
  /** How many equal calls come before it in its reply. It is counted only while keys are held. */
  twin?: number;
  /** How many equal calls its program has made before. */
  nth?: number;
  /** The id of its sub-agent. */
  subagent?: string;
  /** The latest entry about this call. */
  phase?: Started | Gated | Awaiting | Sleep | Delegated | Postponed;
  /** The approval under which its latest try began. It also covers the tries after a postponement. */
  approval?: CallApproval;
  /** The idempotency key of a try that was interrupted, for the result if there is no other try. */
  heldKey?: Gated['repeat'];
  /** What a person has put in place of `input`. */
  approvedInput?: unknown;
  /** What a hook has put in place of either. */
  changed?: Change;
  /** An external call's answer, which may come before the call waits for it. */
  answer?: Answer;
  /** What its sub-agent has added to the run's totals. */
  spent?: Omit<Spent, 'type' | 'step' | 'index'>;
  /** A message has come that the model must hear first, so the call goes no further. */
  withheld?: true;
}

interface Repeats {
  /** The digests of the open step's calls and of its results so far. Absent if the step cannot be a repeat. */
  open?: string[];
  /** The latest steps, newest first. `streak` at position N counts the steps in a row that equal the one N + 1 back. */
  recent: { digest: string; streak: number }[];
}

export interface OpenRequest extends Asked {
  decision?: Decided;
  /** It was refused while a message waited. */
  changedCourse?: true;
}

/** All that the loop decides by. It holds no transcript, so it stays small however long the run gets. */
export interface RunState {
  /** The format of the latest entries. The fold reads two rules of format 1 by it. */
  format: number;
  /** Unique even between two runs that were given the same id. */
  key: string;
  title: string;
  agent?: string;
  /** The model that the user has named for this run, perhaps with an effort. */
  model?: string;
  /** How many models up this turn has gone, and why it went to the last. */
  escalation?: { level: number; cause: SwitchCause };
  /** Identifies the model of the latest reply. */
  repliedBy?: string;
  /** The batch that started it. That stays so if it is later given a budget of its own. */
  batch?: string;
  /** The run's context as it was given. `spec` has it as the agent's schema parsed it. */
  givenContext?: unknown;
  labels?: Labels;
  files?: Files;
  pinned?: Pinned[];
  chat: boolean;
  guarded: boolean | 'reset' | 'dry';
  replay?: Replay;
  wasReset?: true;
  /** The agents of the runs above a sub-agent, the top one first. Their hooks cover its calls. */
  above?: string[];
  marks?: Marks;
  /** Those as of the latest reply. Its calls cannot carry anything that was read later. */
  replyMarks?: Marks;
  /** In a program's run: its code, and how many calls it has made. */
  program?: { code: string; calls: number };
  /** The runs of the programs whose results a later one takes up, the latest first. */
  failedPrograms?: string[];
  /** Limits given at start or resume, which override the agent's. */
  budget: Partial<Budget>;
  spec?: AgentSpec;
  service: Opened['service'];

  step: number;
  /** How the latest reply ended. An answer is `unverified` unless `verify` has accepted it. */
  stop?: Reply['stop'] | 'unverified';
  /** While one is open, the API takes nothing but results from the user. */
  serverCallOpen: boolean;
  container?: string;
  answer?: { text: string; output?: unknown };
  /** The answer that waits for `verify`, and how many that has refused in this turn. */
  unverified?: RunState['answer'];
  refusals?: number;
  repeats?: Repeats;
  inbox: ResultContent[];
  /** The ids of the latest messages that had one. */
  messageIds?: string[];
  calls: OpenCall[];
  /** Requests that wait, and those whose decision has yet to be acted on. */
  requests: OpenRequest[];
  /** How often each call id was asked about. */
  askedIds: Record<string, number>;
  /** The latest interrupted calls, as `STEP:CALL`. */
  interrupted: string[];
  repeatKeys: HeldKeys;
  /** Those that were held when the latest reply came. */
  offeredKeys?: HeldKeys;

  spend: Spend;
  tally: Tally;
  /** What its requests have shown, sub-agents' included. The route of later requests follows from such sums. */
  seen: Tally;
  deadline?: number;
  lastRequest?: LastRequest;
  /** The step's request, while it is in a message batch. */
  pooled?: PooledRequest;
  /** In format 2: requests that the run has stopped waiting for. They may yet be billed. */
  abandoned?: string[];
  /** How often this step's request has come back from a message batch without a reply. */
  poolFailures: number;
  /** The limit of tokens at which a message batch has cut off the reply for this step. */
  cutAt?: number;
  /** Replies and summaries, sub-agents' included. */
  budgetSteps: number;
  context: Size & { pinnedTokens: number; compactable: boolean; overflowed: boolean };
  /** Requests in a row that brought the run no further. */
  setbacks: number;
  pauses: number;
  outage?: Outage;
  failure?: RunError;
  rejection?: Rejection;
  /** A refused request was set aside, and no reply has shown yet that this was enough. */
  mayBeRefused?: true;
}

export const emptyState = (): RunState => ({
  format: FORMAT,
  key: '',
  title: '',
  chat: false,
  guarded: false,
  budget: {},
  service: { searchable: false, sealed: false },
  step: 0,
  serverCallOpen: false,
  inbox: [],
  calls: [],
  requests: [],
  askedIds: {},
  interrupted: [],
  repeatKeys: {},
  spend: NO_SPEND,
  tally: {},
  seen: {},
  poolFailures: 0,
  budgetSteps: 0,
  context: { tokens: 0, bytes: 0, pinnedTokens: 0, compactable: false, overflowed: false },
  setbacks: 0,
  pauses: 0,
});

export function getSpec(state: RunState): AgentSpec {
  if (!state.spec) throw new Error('The run has not described its agent yet.');
  return state.spec;
}

export const callAt = (state: RunState, place: CallPlace): OpenCall | undefined =>
  state.calls.find((call) => samePlace(call, place));

/** What runs, or would. */
export const inputOf = ({ input, approvedInput = input, changed }: OpenCall): unknown =>
  changed ? changed.input : approvedInput;

/** Whether the call's body has begun and left no outcome. */
export const mayHaveRun = ({ phase }: OpenCall): boolean =>
  phase?.type === 'started' || (phase?.type === 'gated' && phase.reason === 'interrupted');

export const hasMessage = (state: RunState, id: string | undefined): boolean =>
  id !== undefined && !!state.messageIds?.includes(id);

export const turnIsOver = (state: RunState): boolean => state.stop === 'answer' && state.inbox.length === 0;

/**
 * The fields of the state that pass from one execution to the next, under the names that history holds them by. They
 * are part of the stored format. Any other field of `RunState` can be added or renamed freely.
 */
const SAVED_FIELDS = [
  ...(['key', 'title', 'agent', 'model', 'chat', 'guarded', 'wasReset', 'budget', 'spec', 'service', 'batch'] as const),
  ...(['step', 'stop', 'serverCallOpen', 'container', 'answer', 'inbox', 'calls', 'requests', 'askedIds'] as const),
  ...(['interrupted', 'repeatKeys', 'spend', 'budgetSteps', 'context', 'setbacks', 'pauses', 'outage'] as const),
  ...(['givenContext', 'labels', 'messageIds', 'replay', 'tally'] as const),
  ...(['seen', 'lastRequest', 'pooled', 'abandoned', 'poolFailures', 'cutAt', 'deadline'] as const),
  ...(['unverified', 'refusals', 'repeats', 'files', 'offeredKeys', 'rejection', 'mayBeRefused', 'pinned'] as const),
  ...(['escalation', 'repliedBy', 'above', 'marks', 'replyMarks'] as const),
  ...(['program', 'failedPrograms'] as const),
];

export type SavedState = Pick<RunState, (typeof SAVED_FIELDS)[number]>;

/** A deep copy, so that neither side changes the other. It serves for restoring too. */
export function saveState(state: SavedState): SavedState {
  const fields = SAVED_FIELDS.map((field) => [field, state[field]]);
  return JSON.parse(JSON.stringify(Object.fromEntries(fields))) as SavedState;
}
