/** The entries of a run's log. Their fields are stored in history, so their names never change. */
import type Anthropic from '@anthropic-ai/sdk';
import type { RunError } from '../common/errors.js';
import type { Files } from './files.js';
import type { RunInput } from './input.js';
import type { ResultContent } from './content.js';
import type { Marks } from './marks.js';
import type { Pin } from './pin.js';
import type { Spend } from './prices.js';
import type { LastRequest } from './route.js';
import type { ModelSpec, SwitchCause } from './spec.js';
import type { Tally } from './tally.js';

export type { Opened } from './input.js';

export type ModelOutcome = Reply | Discarded | Summary | Overflow | Retired | SetAside | Wasted | Switched;
export type CallOutcome = Result | Gated | Awaiting | Sleep | Delegated | Postponed;

/** Call ids repeat behind some gateways, so a call is known by its place. */
export interface CallPlace {
  step: number;
  index: number;
}

/** Names a value in external storage. */
export interface Claim {
  driver: string;
  data: Record<string, string>;
}

export interface Begun {
  type: 'begun';
  execution: string;
  input: RunInput;
  /** The UI's Reset made this execution. It differs on replay, so it must not decide which activity runs. */
  wasReset?: true;
}

/** From here on the execution is in this format. A new run names its format in `Opened` instead. */
export interface Upgraded {
  type: 'upgraded';
  format: number;
}

/** Here and in a decision, `receipt` lets the sender find its own entry in the log. */
export interface Message {
  type: 'message';
  text: ResultContent;
  /** The sender's own. A message with an id that the run knows is ignored. */
  id?: string;
  receipt?: string;
}

export interface Reply {
  type: 'reply';
  step: number;
  /** How many waiting messages the request delivered. */
  heard?: number;
  content: Anthropic.ContentBlockParam[];
  stop: 'calls' | 'answer' | 'paused' | 'invalid';
  output?: unknown;
  /** What the model is told of an answer that does not fit the output schema. */
  feedback?: string;
  /** Of its calls, to notice repeats. */
  digest?: string;
  container?: string;
  spend: Spend;
  /** The size of the context, this reply included. */
  tokens: number;
  request?: LastRequest;
  /** The limit of tokens that it had in a message batch, if that was lower than the agent's. */
  maxTokens?: number;
  /** A message came while it was in a message batch, so its calls do not run. */
  isOutdated?: true;
  /** Of a program: its clock, and for each call how many equal ones it has made before. */
  at?: number;
  nth?: number[];
}

/** A request that gave nothing to keep. Unless it is `final`, the model is asked again, a bounded number of times. */
export interface Discarded {
  type: 'discarded';
  error: RunError;
  final?: true;
  /** How many waiting messages the request held. Default: all. */
  heard?: number;
  spend?: Spend;
}

/** Money that bought nothing: a request that broke or was cut off, or the steps that a Reset dropped. */
export interface Wasted {
  type: 'wasted';
  spend: Spend;
  outage?: Outage;
  /** Why a message batch gave no reply. With `next` it is not to blame, as when a lower limit cut the reply off. */
  reason?: string;
  next?: 'again' | 'live';
  cutAt?: number;
  /** What the reply had said when the run was cancelled. It is for the user, and the model is not sent it. */
  text?: string;
  /** The execution that the Reset made. */
  reset?: string;
}

/** Transient failures of the API in a row. Times are in milliseconds since the epoch. */
export interface Outage {
  failures: number;
  since: number;
  reason: string;
  retryAt: number;
}

/** Another model answers from here on. Without a `cause`, the run goes back to one that it has left. */
export interface Switched {
  type: 'switched';
  spec: ModelSpec;
  cause?: SwitchCause;
  /** The API's own words. */
  reason?: string;
  /** An outage goes on until some model has answered. */
  outage?: Outage;
}

export interface Summary {
  type: 'summary';
  text: string;
  /** How many characters of the user's later messages stay beside the first. */
  room: number;
  spend: Spend;
}

/** The context was too large for the API. */
export interface Overflow {
  type: 'overflow';
  error: RunError;
  window?: number;
  heard?: number;
  /** No summary would make room, because the waiting messages alone do not fit. */
  final?: true;
  spend?: Spend;
}

/** Blocks that the API refused. All thinking so far goes with them, since its signatures cover them. */
export interface Retired {
  type: 'retired';
  reason: string;
  media: (CallPlace & { block: number })[];
  /** The images and documents go from the user's messages: those that wait, or those that the model has heard. */
  messages?: 'waiting' | 'heard';
  /** The API refused the container instead, and the thinking stays. */
  container?: true;
  spend?: Spend;
}

/** Why a request failed, if that was because of what it held. */
export interface Rejection {
  cause: 'refused' | 'tooLong' | 'file';
  reason: string;
  /** How many of the waiting messages it held. */
  messages: number;
}

/** Notices take the place of what a rejected request was the first to hold or, with `wholeTurn`, of its turn. */
export interface SetAside extends Rejection {
  type: 'setAside';
  wholeTurn?: true;
  spend?: Spend;
}

export interface Started extends CallPlace {
  type: 'started';
}

/** What an agent's `beforeCall` has put in place of a call's input. `by` names the agent. */
export interface Change {
  input: unknown;
  by: string;
}

/** How a try at a call has ended. */
interface Tried extends CallPlace {
  changed?: Change;
}

export interface Result extends Tried {
  type: 'result';
  id: string;
  /** What the model sees. */
  content: ResultContent;
  isError?: true;
  interrupted?: true;
  /** In a dry fork the call did not run: it was `held`, or its result was `replayed` from the origin. */
  held?: true;
  replayed?: true;
  /** A failed program had made this call, and the result is that one's. */
  reused?: true;
  /** For a program: the content is JSON and no string, or the whole of it could not be kept. */
  isJson?: true;
  isCut?: true;
  /** The agent whose `beforeCall` kept it from running, and the one whose `afterCall` changed its text. */
  deniedBy?: string;
  rewrittenBy?: string;
  attempts?: number;
  /** Of the whole result, to notice repeats. A call that has `waited` is polling, and no repeat. */
  digest?: string;
  waited?: true;
  /** Present if `content` was shortened. */
  whole?: { content: ResultContent } | { claim: Claim };
  repeat?: KeyChange;
  /** What its sub-agent has done to the held keys. */
  repeats?: KeyChange[];
  /** Its sub-agent's totals at its end. */
  subagent?: SubagentTotals;
  /** The workspace's files after this call, if it changed them. */
  snapshot?: string;
  /** The workspace's background commands after this call, if it changed them. */
  background?: Files['background'];
  pins?: Pin[];
  /** What the tool threw, for its author. The model is not sent it. */
  thrown?: { type: string; stack?: string };
}

/** Holds the idempotency key of a call that may have had its effect or, without `key`, releases it. */
export interface KeyChange {
  fingerprint: string;
  key?: string;
  tool?: string;
}

/**
 * Why a call needs approval: its tool's rule or a `beforeCall`, the guard of a fork or of a reset run, a second try, or
 * that it could send out private data on an outsider's word.
 */
export type GateReason = 'rule' | 'fork' | 'reset' | 'interrupted' | 'untrusted';

/** The call needs a person's approval. */
export interface Gated extends Tried {
  type: 'gated';
  reason: GateReason;
  /** More about the reason, for whoever decides. */
  why?: string;
  /** For its result, if a second try is rejected. */
  repeat?: KeyChange;
  /** Why the input that a person approved in place of the model's cannot be used. */
  problem?: string;
}

/** An external call has started its outside work, and waits for the answer. */
export interface Awaiting extends Tried {
  type: 'awaiting';
  /** The body did not end well, so this is the result unless an answer has come already. */
  orElse?: Result;
  /** For its result: releases the key of an earlier call that this one repeated. */
  repeat?: KeyChange;
  /** For its result if no answer comes: holds this call's key. */
  ifUnanswered?: KeyChange;
}

/** The call is safe to try again, from `until` on: its body never began, had no effect, or is idempotent. */
export interface Postponed extends Tried {
  type: 'postponed';
  until: number;
  /** Why the latest try failed, if one did. */
  reason?: string;
  tries: Tries;
}

export interface Tries {
  /** How often the body has begun. */
  started: number;
  /** How many of those ended in a throw or a timeout. Crashes do not count. */
  failed: number;
  /** When the first of those failed. Only a worker with an `onAlert` notes it. */
  failingSince?: number;
  /** When its tool's rate limit lets it begin. */
  turnAt?: number;
}

export interface Sleep extends Tried {
  type: 'sleep';
  until: number;
}

export interface Delegated extends Tried {
  type: 'delegated';
  child: string;
  input: Pick<RunInput, 'agent' | 'prompt' | 'from'>;
}

/** A request for approval or for an external call's answer. With `via`, the call is inside a sub-agent. */
export interface Asked extends CallPlace {
  type: 'asked';
  callId: string;
  tool: string;
  input: unknown;
  reason: GateReason | 'external';
  why?: string;
  problem?: string;
  /** The code of the program that the call comes from. */
  program?: string;
  /** When it was made, and when it expires. The reader of a history fills `since` in for format 1. */
  since?: number;
  until?: number;
  via?: { id: string; callId: string; agent?: string; context?: unknown };
}

/** Ends a request: a person's decision, an external call's answer, or its expiry. */
export interface Decided {
  type: 'decided';
  callId: string;
  approved: boolean;
  reason?: string;
  by?: string;
  receipt?: string;
  /** On the embedded service, shows that the approver can read the home. */
  proof?: string;
  /** Replaces the model's input. */
  input?: unknown;
  answer?: Answer;
  expired?: true;
}

export interface Answer {
  /** Any JSON or, with `isBlocks`, a list of texts, images and documents. */
  result: unknown;
  isBlocks?: true;
  isError?: true;
}

/** A request that a sub-agent passed on has ended there. */
export interface Withdrawn {
  type: 'withdrawn';
  via: { id: string; callId: string };
}

export interface SubagentTotals {
  spend: Spend;
  steps: number;
  tally?: Tally;
  seen?: Tally;
  files?: Files;
  marks?: Marks;
  /** The outcome of one of its calls is unknown. */
  isInterrupted?: true;
}

/** A sub-agent's totals so far. Signals that overlap come in any order, so the one with the highest `seq` counts. */
export interface Spent extends CallPlace, SubagentTotals {
  type: 'spent';
  seq?: number;
}

export const samePlace = (a: CallPlace, b: CallPlace): boolean => a.step === b.step && a.index === b.index;

export const toPlace = ({ step, index }: CallPlace): CallPlace => ({ step, index });
