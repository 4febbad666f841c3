export type { RunInput } from '../log/input.js';
export type { RunResult } from '../log/protocol.js';
export { agentBatch } from '../batch/workflow.js';
export { agentRun } from './agent-run.js';
export { agentEnded } from './end.js';
export { agentLaunch } from './launcher.js';
export { agentMessageBatch } from './pool/message-batch.js';
export { agentPool } from './pool/pool.js';
