import type { ToolContext } from '../agent/tool.js';
import type { Gated, Result } from '../log/entries.js';
import type { Origin } from '../log/input.js';
import type { Call } from './prepare.js';
import type { Reading } from './readings.js';
import type { ResultStore } from './result.js';

/** What a call needs from whatever runs it. */
export interface CallAttempt extends ResultStore, Pick<ToolContext, 'wholeResult' | 'files' | 'listDefinitions'> {
  /** Records that the body is about to begin, so that no later attempt takes it for one that never did. */
  fence: (call: Call) => Promise<void>;
  /** Whether the task's approval is for this input, and comes from somebody who may give it. */
  isProven: (input: unknown) => boolean;
  /** After a Reset in the Temporal UI: the result that the run forgot, or why to ask a person first. */
  recallForgotten: () => Promise<Result | Gated | undefined>;
  /** The whole result that a dry fork's origin got for the same call, if it made one. */
  recallOrigin: () => Promise<Pick<Result, 'content' | 'isError' | 'isJson'> | undefined>;
  /** The same, of the failed programs before this one. */
  recallProgram: () => Promise<Result | undefined>;
  /** All that the top run and its sub-agents have said and read, in order. */
  listReadings: () => Promise<Reading[]>;
  /** The time at which a rate limit lets the call begin. */
  reserveTurn: (key: string, perSecond: number) => Promise<number>;
  /** The execution that a sub-agent with this id can go on from, if it has run before. */
  findSubagent: (id: string) => Promise<Origin | undefined>;
}
