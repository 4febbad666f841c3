/** The tools of the MCP server. None of them decides a request: only the user does, in a form. */
import { readFileSync } from 'node:fs';
import {
  CLIENT_CAPABILITIES_META_KEY,
  type ClientCapabilities,
  McpServer,
  type ServerContext,
} from '@modelcontextprotocol/server';
import { declaresTasksExtension } from '@modelcontextprotocol/server/ext/tasks';
import { z } from 'zod';
import { built } from '../../common/dist.js';
import { errorMessage } from '../../common/errors.js';
import { HttpError } from '../errors.js';
import { follow } from './follow.js';
import type { Host } from './host.js';
import { describe, toText } from './result.js';
import { Runs } from './runs.js';
import { createTasks } from './tasks.js';

/** Most clients give a call up after a minute, and until the first has returned, the model lacks the run's id. */
const FIRST_FORM_MS = 40_000;
const FORM_MS = 600_000;

const { version } = JSON.parse(readFileSync(built('../package.json'), 'utf8')) as { version: string };

const runId = z.string().describe("The run's id");

const START = z.strictObject({
  prompt: z.string().describe('The whole job. The agent sees nothing else of this conversation.'),
});

const GET_RUN = {
  description: "Gives a run's answer, or says what it waits for. It waits some seconds for a run that is at work.",
  inputSchema: z.strictObject({
    id: runId,
    offset: z.int().min(0).optional().describe('Where to go on in an answer that was cut'),
  }),
  annotations: { readOnlyHint: true },
};

const CANCEL_RUN = {
  description: 'Stops a run. What it has done so far is not undone.',
  inputSchema: z.strictObject({ id: runId }),
  annotations: { idempotentHint: true },
};

const HOW_IT_RUNS = 'The job goes on if you disconnect. If the result is the id of a run, get_run gives its answer.';

export function createServer(host: Host): McpServer {
  const runs = new Runs(host);
  const tasks = createTasks(runs, showsForms);
  const options = { capabilities: { tools: { listChanged: false } }, extensions: [tasks] };
  const server = new McpServer({ name: 'longhaul', version }, options);

  /** A client of 2025 declares its capabilities once, and a later one with each request. */
  function showsForms({ mcpReq: { envelope } }: ServerContext): boolean {
    const declared = (envelope as Record<string, ClientCapabilities> | undefined)?.[CLIENT_CAPABILITIES_META_KEY];
    const { elicitation } = declared ?? server.server.getClientCapabilities() ?? {};
    return !!elicitation && (!!elicitation.form || !elicitation.url);
  }

  const names = host.agents.map(({ name }) => name);
  for (const agent of host.agents) {
    const description = `${agent.description ?? `Hands a job to the agent ${agent.name}.`}\n\n${HOW_IT_RUNS}`;
    server.registerTool(toToolName(agent.name, names), { description, inputSchema: START }, async (input, context) => {
      const following = { showsForms: showsForms(context), formMs: FIRST_FORM_MS };
      // A call that comes back from a form names its run. Like any id, that opens only the caller's own.
      const known = context.mcpReq.requestState<string>();
      const id = known ?? (await runs.start(agent, input.prompt));
      if (!known && declaresTasksExtension(context)) return tasks.create(context, { context: { id } });
      return follow(runs, id, context, following).catch((error: unknown) => {
        if (error instanceof HttpError && error.status === 404) throw error;
        throw new Error(`${errorMessage(error)}\nThe run ${id} has started. Use get_run, and do not start it again.`);
      });
    });
  }
  server.registerTool('get_run', GET_RUN, ({ id, offset }, context) =>
    follow(runs, id, context, { showsForms: showsForms(context), formMs: FORM_MS, offset }),
  );
  server.registerTool('cancel_run', CANCEL_RUN, async ({ id }) => {
    await runs.cancel(id);
    const standing = await runs.look(id);
    const ended = `The run ${id} had completed already. get_run gives its answer.`;
    return { content: [toText(standing.status === 'completed' ? ended : describe(standing, host))] };
  });
  return server;
}

/** An agent with open runs cannot be renamed, so one that has the name of our own tool is served under another. */
function toToolName(agent: string, agents: string[]): string {
  if (agent !== 'get_run' && agent !== 'cancel_run') return agent;
  let name = `${agent}_agent`;
  while (agents.includes(name)) name += '_';
  return name;
}
