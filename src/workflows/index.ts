export type { RunInput } from '../core/input.js';
export type { RunResult } from '../core/protocol.js';
export { agentBatch } from './agent-batch.js';
export { agentRun } from './agent-run.js';
