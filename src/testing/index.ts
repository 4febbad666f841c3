import type { Agent } from '../agent/agent.js';
import type { Source } from '../history/replay/file.js';
import type { RunReport } from '../log/report.js';
import type { ReplayAgentOptions } from './replay-agent.js';

export { type MessagesRequest, textOf, toolResults } from './request.js';
export { apiError, type Reply, type Script, sequence, text, thinking, toolCall } from './script.js';
export { type ScriptedModel, type ScriptedModelOptions, startScriptedModel } from './scripted-model.js';
export type { ReplayAgentOptions } from './replay-agent.js';

/**
 * Takes today's agent through an exported run, with no server and no model. Rejects at the first request or result
 * that differs, and otherwise gives the recorded report.
 */
export const replayAgent = async (agent: Agent, source: Source, options: ReplayAgentOptions = {}): Promise<RunReport> =>
  (await import('./replay-agent.js')).checkAgent(agent, source, options);
