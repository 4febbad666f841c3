import type { RunError } from '../common/errors.js';

/** The workflow that calls `onEnd` or `onAlert`. */
export const END_WORKFLOW = 'agentEnded';

/** What `onEnd` is told. */
export interface RunEnd<Output = unknown, Context = unknown> {
  /** The id of the run, or of the batch. */
  runId: string;
  kind: 'run' | 'batch';
  status: 'completed' | 'failed' | 'cancelled';
  /** A run's latest final answer. */
  text?: string;
  output?: Output;
  error?: RunError;
  /** Absent for a run whose model has no known price. */
  usd?: number;
  /** How many calls of a run, or runs of a batch, have an outcome that is unknown. Absent if none. */
  interrupted?: number;
  /** Of a batch's runs. */
  counts?: Record<'queued' | 'running' | 'waiting' | 'completed' | 'failed' | 'cancelled', number>;
  context: Context;
}

export interface EndTask {
  agent?: string;
  end: RunEnd;
  /** The agent's schema has parsed the context already. */
  isParsed?: boolean;
  /** The execution that is about to close. */
  execution?: string;
}
