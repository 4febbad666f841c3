/** A request that goes into a message batch, as its run knows it. */
import type Anthropic from '@anthropic-ai/sdk';
import type { Batching, CacheMarks } from './route.js';
import type { AgentSpec } from './spec.js';

/** Requests can share a message batch if these are the same. */
export interface RequestKind extends Pick<AgentSpec, 'model' | 'choice' | 'prices'> {
  agent: string;
  betas?: string[];
}

/** The most that a request's input and each token of its reply cost, and the range of its limit of tokens. */
export interface Quote {
  inputUsd: number;
  tokenUsd: number;
  least: number;
  most: number;
}

/** The step's request waits for a message batch. It is not stored, since the log up to here gives it. */
export interface Queued extends Batching {
  type: 'queued';
  /** Its `custom_id`. */
  id: string;
  at: number;
  /** How many waiting messages it delivers. */
  heard: number;
  marks: CacheMarks;
  bytes: number;
  /** Absent in format 2. */
  quote?: Quote;
}

export interface NoReply {
  reason: string;
  /** The back end takes no message batch at all. */
  isRefused?: true;
  /** It was never submitted. It is to be planned again, or to go live. */
  next?: 'again' | 'live';
}

export type BatchedResult = { message: Anthropic.Message } | { error: Anthropic.ErrorObject } | NoReply;

/** Where a run finds what became of its request, and the limit of tokens that that was given. */
export type Pickup = { messageBatch: string; maxTokens?: number } | { error: Anthropic.ErrorObject } | NoReply;
