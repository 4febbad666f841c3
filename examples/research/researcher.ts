import { readFile } from 'node:fs/promises';
import { type AgentOptions, defineAgent, defineTool, subagent, z } from 'longhaul';
import { codeMode } from 'longhaul/tools';

const tickets = defineTool({
  name: 'tickets',
  description: 'List the support tickets, each with the batch of the product that it is about.',
  inputSchema: z.object({}),
  outputSchema: z.array(z.object({ batch: z.string(), text: z.string() })),
  idempotent: true,
  async run() {
    const file = await readFile(new URL('tickets.txt', import.meta.url), 'utf8');
    return [...file.matchAll(/^(\S+) (.+)/gm)].map(([, batch = '', text = '']) => ({ batch, text }));
  },
});

const recall = defineTool({
  name: 'recall',
  description: 'Recall a batch from all who have bought it.',
  inputSchema: z.object({ batch: z.string(), evidence: z.array(z.string()) }),
  needsApproval: true,
  // A real shop would write to its customers here.
  run: ({ batch }) => `Batch ${batch} is recalled.`,
});

/** Without a `client`, Claude answers. */
export function defineResearcher({ client }: Pick<AgentOptions, 'client'> = {}) {
  const reader = defineAgent({
    name: 'reader',
    description: 'Reads one ticket, and says whether the product could hurt somebody.',
    system: 'You read a support ticket. Say whether the product could hurt somebody.',
    model: 'claude-haiku-5-5',
    output: z.object({ isUnsafe: z.boolean() }),
    client,
  });
  return defineAgent({
    name: 'researcher',
    system: 'You advise a kitchenware shop. Have every ticket read. Recall a batch if three or more say it is unsafe.',
    tools: [codeMode({ tools: [tickets, subagent(reader), recall] })],
    budget: { usd: 1 },
    client,
  });
}
