import { Command } from 'commander';
import type { Longhaul } from '../../client/index.js';
import { errorMessage, UsageError } from '../../common/errors.js';
import { ensureServer, ensureWorker } from '../../embedded/index.js';
import { type Labels, labelsProblem } from '../../log/labels.js';
import { findConfig } from '../../settings/config-path.js';
import { readSettings } from '../../settings/settings.js';
import type { ServedAgent } from '../../web/mcp/host.js';
import { listAgents } from '../choose-agent.js';
import { collect, labelOption, type LaunchOptions, toLimits, wholeNumber } from '../options.js';
import { note } from '../output.js';
import { runVerb } from './run.js';

type Options = LaunchOptions & { agent?: string[]; context?: unknown; label?: Labels; wait?: number };

const AS_IN_RUN = /^(context|max-usd|max-steps)$/;

export const mcpVerb = new Command('mcp')
  .description('serve the agents to an MCP client, such as Claude Code, on standard input and output')
  .option('--agent <name>', 'serve only this one; may be repeated (default: all that the config exports)', collect)
  .addOption(labelOption('for its runs, and it sees no run without it'))
  .option('--wait <seconds>', "how long a call waits before it gives the run's id (default: 10)", wholeNumber(0))
  .action(serve);
for (const option of runVerb.options) if (AS_IN_RUN.test(option.name())) mcpVerb.addOption(option);

/** The service starts at the first call, so a client that never makes one costs nothing, and the user sees why it fails. */
async function serve(options: Options): Promise<void> {
  const { config, context, label: labels = {}, wait } = options;
  const settings = readSettings();
  const problem = labelsProblem(labels);
  if (problem) throw new UsageError(`The labels are not valid: ${problem}.`);
  const [agents, { serveOnStdio }] = await Promise.all([
    findAgents(options, settings.embedded),
    import('../../web/mcp/stdio.js'),
  ]);
  if (process.stdin.isTTY)
    note('This waits for an MCP client. In Claude Code: claude mcp add longhaul -- npx longhaul mcp');

  let connecting: Promise<Longhaul> | undefined;
  async function connect(): Promise<Longhaul> {
    if (settings.embedded) await ensureServer(settings);
    connecting ??= import('../../client/index.js').then((module) => module.connect());
    return connecting.catch((error: unknown) => {
      connecting = undefined;
      throw error;
    });
  }
  async function needWorker(mode: 'keep' | 'launch'): Promise<void> {
    const worker = settings.embedded ? await ensureWorker(settings, { config, mode }) : undefined;
    for (const notice of worker?.notices ?? []) note(notice, 'yellow');
  }

  const caller = { labels, context, name: 'mcp', approves: true };
  const limits = { budget: toLimits(options).budget, waitMs: wait && wait * 1000 };
  const host = { agents, caller, connect, needWorker, isOperator: true, ...limits };
  await serveOnStdio(host, (error) => note(`longhaul: ${errorMessage(error)}`));
  // The runs go on. A call that Temporal has not answered would keep the process alive.
  process.exit();
}

async function findAgents({ agent: chosen, config, context }: Options, isEmbedded: boolean): Promise<ServedAgent[]> {
  const path = findConfig(config);
  const names = chosen && [...new Set(chosen)];
  // The workers of a service of the user's own may have their config elsewhere.
  if (names && !path && !isEmbedded) return names.map((name) => ({ name }));
  const agents = await listAgents(path, context);
  const known = agents.map(({ name }) => name);
  const unknown = names?.find((name) => !known.includes(name));
  if (unknown !== undefined) {
    throw new UsageError(`There is no agent ${JSON.stringify(unknown)}. Give --agent one of: ${known.join(', ')}`);
  }
  const remedy = 'No call can give a context. The user has to add it to the command: longhaul mcp --context JSON';
  return agents
    .filter(({ name }) => names?.includes(name) ?? true)
    .map(({ contextProblem, ...agent }) => ({ ...agent, refusal: contextProblem && `${contextProblem}\n${remedy}` }));
}
