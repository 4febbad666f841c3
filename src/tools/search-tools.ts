/** The tool that an agent gets when some of its tools are deferred. */
import type Anthropic from '@anthropic-ai/sdk';
import { z } from 'zod';
import type { Tool } from '../agent/tool.js';
import { describeFound, isDeferred, nameOf, SEARCH_TOOLS } from '../log/deferred.js';
import { builtIn } from './support/built-in.js';

const MAX_LISTED_CHARS = 1500;
const MAX_LISTED_SERVERS = 20;

const inputSchema = z.object({
  query: z.string().trim().min(1).max(2000).describe('A few words on what the tool does, or exact names with commas'),
});

const NO_MATCH =
  'No tool matches. Try other words for what the tool does, or an exact name. ' +
  'If that finds nothing either, go on with the tools that you have.';

/** It searches the run's frozen definitions, so neither a deploy nor an MCP server that is down changes its answer. */
export function searchTools(deferred: Anthropic.ToolUnion[] = []): Tool {
  return builtIn(
    {},
    {
      name: SEARCH_TOOLS,
      description:
        'You have more tools than you can see. This finds the best matches and loads their definitions. ' +
        'Load a tool before you call it, and again if you no longer see its definition. ' +
        `Search before you say that you cannot do something. The tools: ${listNames(deferred.map(nameOf))}.`,
      inputSchema,
      idempotent: true,
      isPublic: true,
      async run({ query }, { listDefinitions }) {
        const { rankTools } = await import('./support/tool-index.js');
        const names = await rankTools((await listDefinitions?.())?.filter(isDeferred) ?? [], query);
        return names.length > 0 ? describeFound(names) : NO_MATCH;
      },
    },
  );
}

/** A long list is cut, but the model still learns which MCP servers the rest comes from. */
function listNames(names: string[]): string {
  let left = MAX_LISTED_CHARS;
  const listed = names.filter((name) => (left -= name.length + 2) >= 0);
  const rest = names.slice(listed.length);
  if (rest.length === 0) return listed.join(', ');
  const servers = [...new Set(rest.flatMap((name) => /^.+?__/.exec(name) ?? []))].slice(0, MAX_LISTED_SERVERS);
  const among = servers.length > 0 ? `, among them ${servers.map((prefix) => `${prefix}*`).join(', ')}` : '';
  return `${listed.join(', ')} and ${rest.length} more${among}`;
}
