import type { Longhaul } from '../../client/index.js';
import type { Budget } from '../../log/spec.js';
import type { Agent } from '../../agent/agent.js';
import type { Caller } from '../caller.js';

export interface ServedAgent extends Pick<Agent, 'name' | 'description'> {
  /** With the agent itself, a context is checked before a run starts. */
  definition?: Agent;
  /** Why it cannot start from here, and what to do. */
  refusal?: string;
}

/** What an MCP server works with: over HTTP for one request, and on stdio for the whole connection. */
export interface Host {
  agents: readonly ServedAgent[];
  caller: Caller;
  connect(): Promise<Longhaul>;
  /** Called before what a worker has to carry out. `launch` is for a new run, which should get the latest code. */
  needWorker?(mode: 'keep' | 'launch'): Promise<unknown>;
  budget?: Partial<Budget>;
  /** How long a call waits for its run. */
  waitMs?: number;
  /** The operator gets errors as they are, and is told of commands. */
  isOperator?: boolean;
}
