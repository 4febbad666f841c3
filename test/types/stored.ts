// This file is only compiled. A line fails to compile if a type says something else than the value is.
import { type Agent, defineAgent, defineTool, subagent, type ToolContext } from 'longhaul';
import { connect } from 'longhaul/client';
import { createHandler } from 'longhaul/http';
import { replayAgent, runAgent } from 'longhaul/testing';
import { readFile } from 'longhaul/tools';
import { createWorker } from 'longhaul/worker';
import { z } from 'zod';

type IsSame<A, B> = [A, B] extends [B, A] ? (0 extends 1 & A ? false : true) : false;

/** `is<T>()(value)` compiles only if the value's type is `T`. */
declare function is<Expected>(): <T>(value: T & (IsSame<T, Expected> extends true ? unknown : never)) => void;

const rich = z.object({
  due: z.coerce.date(),
  id: z.coerce.bigint(),
  tags: z.array(z.string()).transform((tags) => new Set(tags)),
  seen: z.record(z.string(), z.coerce.date()).transform((seen) => new Map(Object.entries(seen))),
  link: z.url().transform((url) => new URL(url)),
  rows: z.array(z.object({ span: z.tuple([z.coerce.date(), z.number()]), at: z.coerce.date().nullish() })),
  team: z.enum(['a', 'b']),
  rest: z.json(),
});

interface Stored {
  due: string;
  id: number | string;
  tags: string[];
  seen: Record<string, string>;
  link: string;
  rows: { span: [string, number]; at?: string | null }[];
  team: 'a' | 'b';
  rest: z.infer<ReturnType<typeof z.json>>;
}

const agent = defineAgent({
  name: 'rich',
  output: rich,
  verify: ({ output }) => is<Stored>()(output),
  onEnd: ({ output }) => is<Stored | undefined>()(output),
});

const client = await connect();
const run = await client.start(agent, 'go');
const batch = await client.startBatch(agent, ['go']);
is<Stored | undefined>()((await run.wait()).output);
is<Stored | undefined>()((await (await run.fork()).report()).output);
is<Stored | undefined>()((await client.get<z.infer<typeof rich>>('id').report()).output);
is<Stored | undefined>()((await runAgent(agent, 'go', { script: [] })).output);
is<Stored | undefined>()((await (await client.start(defineAgent({ ...agent, name: 'copy' }), 'go')).wait()).output);
for await (const { output } of batch.results()) is<Stored | undefined>()(output);
for await (const { report } of batch.reports()) is<Stored | undefined>()(report?.output);
for await (const { output } of client.getBatch<z.infer<typeof rich>>('id').results()) is<Stored | undefined>()(output);
is<unknown>()((await (await client.start('rich', 'go')).wait()).output);

const tool = { name: 'tool', description: '', inputSchema: z.object({}) };
const context = z.object({ due: z.coerce.date() });
const parsing = defineTool({ ...tool, context, run: (_, { context }) => is<Date>()(context.due) });
const honest = defineTool({ ...tool, run: (_, { context }: ToolContext<{ due: string }>) => context.due });
const mistaken = defineTool({ ...tool, run: (_, { context }: ToolContext<{ due: Date }>) => context.due });

const dated = defineAgent({
  name: 'dated',
  context,
  tools: [parsing, honest, readFile(), subagent(agent)],
  system: ({ due }) => due.slice(0, 10),
  verify: (_, { context }) => is<string>()(context.due),
  onApproval: ({ context }) => is<string>()(context.due),
  onAwaiting: (_, { context }) => is<string>()(context.due),
  onEnd: ({ context }) => is<string>()(context.due),
});

// @ts-expect-error A tool without a schema of its own gets a string.
defineAgent({ name: 'wrong', context, tools: [mistaken] });

const agents: Agent[] = [agent, dated];
await createWorker({ agents });
await replayAgent(agent, 'run.json');
await run.diff(run);
createHandler({ client, agent, authorize: () => undefined });
