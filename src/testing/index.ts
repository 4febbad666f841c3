import type { Agent } from '../agent/agent.js';
import type { AsJson } from '../common/as-json.js';
import type { Source } from '../history/replay/file.js';
import type { Prompt } from '../log/content.js';
import type { RunReport } from '../log/report.js';
import type { ReplayAgentOptions } from './replay-agent.js';
import type { RunAgentOptions } from './run-agent.js';

export { type MessagesRequest, textOf, toolResults } from './request.js';
export { apiError, type Reply, type Script, sequence, text, thinking, toolCall } from './script.js';
export { scriptedClient } from './scripted-client.js';
export { type ScriptedModel, type ScriptedModelOptions, startScriptedModel } from './scripted-model.js';
export type { ScriptedBatch } from './message-batches.js';
export { toolContext } from './tool-context.js';
export type { ReplayAgentOptions, RunAgentOptions };

/**
 * Runs the agent on a throwaway server against the scripted model, with its tools in this process. Gives the report
 * once the run has ended, or waits for something that the options do not give.
 */
export const runAgent = async <Output, Context>(
  agent: Agent<Output, Context>,
  prompt: Prompt,
  options: RunAgentOptions<NoInfer<Context>>,
): Promise<RunReport<AsJson<Output>>> =>
  (await import('./run-agent.js')).runScripted(agent, prompt, options) as Promise<RunReport<AsJson<Output>>>;

/**
 * Takes today's agent through an exported run, with no server and no model. Rejects at the first request or result
 * that differs, and otherwise gives the recorded report.
 */
export const replayAgent = async (agent: Agent, source: Source, options: ReplayAgentOptions = {}): Promise<RunReport> =>
  (await import('./replay-agent.js')).checkAgent(agent, source, options);
