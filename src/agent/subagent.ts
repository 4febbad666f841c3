import { z } from 'zod';
import { checkArgument, checkNoOptions, is } from '../common/options.js';
import type { Agent, AgentTool } from './agent.js';
import { AGENT } from './reference.js';
import { directive } from './returns.js';
import { defineTool } from './tool.js';

/** An agent as a tool of another. Each call runs as a child workflow. */
export function subagent(agent: Agent): AgentTool {
  checkArgument('subagent()', 'its argument', agent, is.required(AGENT));
  checkNoOptions('subagent()', arguments[1]);
  const tool = defineTool({
    name: agent.name,
    description: agent.description ?? `Hand a task to the agent "${agent.name}" and get its answer.`,
    inputSchema: z.object({
      prompt: z.string().trim().min(1).describe('The whole task. The agent sees nothing else of this conversation.'),
    }),
    idempotent: true,
    run: ({ prompt }) => directive({ type: 'delegate', agent: agent.name, prompt }),
  });
  return { ...tool, subagent: agent };
}
