import { z } from 'zod';
import { checkArgument, checkNoOptions, is } from '../common/options.js';
import type { Agent, AgentTool } from './agent.js';
import { AGENT } from './reference.js';
import { directive } from './returns.js';
import { defineTool } from './tool.js';

/**
 * An agent as a tool of another, with the input `{ prompt }`. Each call is a run of its own, and the result is its
 * answer, or with `output` that as JSON. It parses the run's context with its own schema, or else gets its parent's.
 */
export function subagent(agent: Agent): AgentTool {
  checkArgument('subagent()', 'its argument', agent, is.required(AGENT));
  checkNoOptions('subagent()', arguments[1]);
  const tool = defineTool({
    name: agent.name,
    description: agent.description ?? `Hand a task to the agent "${agent.name}" and get its answer.`,
    inputSchema: z.object({
      prompt: z.string().trim().min(1).describe('The whole task. The agent sees nothing else of this conversation.'),
    }),
    outputSchema: agent.output ?? z.string(),
    idempotent: true,
    run: ({ prompt }) => directive({ type: 'delegate', prompt }),
  });
  // What the sub-agent has read counts in its place.
  return { ...tool, subagent: agent, isPublic: true };
}
