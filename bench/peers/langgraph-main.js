import { ChatAnthropic } from '@langchain/anthropic';
import { tool } from '@langchain/core/tools';
import { MessagesAnnotation, START, StateGraph } from '@langchain/langgraph';
import { SqliteSaver } from '@langchain/langgraph-checkpoint-sqlite';
import { ToolNode, toolsCondition } from '@langchain/langgraph/prebuilt';
import { z } from 'zod';
import { readPage } from '../harness/job.js';
import { MAX_TOKENS, MODEL, SYSTEM, TOOL } from '../harness/request.js';
import { serve } from '../harness/rpc.js';

const tools = [tool(readPage, { ...TOOL, schema: z.object({ page: z.number() }) })];
const anthropicApiUrl = process.env.ANTHROPIC_BASE_URL;
const model = new ChatAnthropic({ model: MODEL, maxTokens: MAX_TOKENS, anthropicApiUrl }).bindTools(tools);
const ask = async ({ messages }) => ({ messages: [await model.invoke([['system', SYSTEM], ...messages])] });

const checkpointer = SqliteSaver.fromConnString('langgraph.db');
const graph = new StateGraph(MessagesAnnotation)
  .addNode('model', ask)
  .addNode('tools', new ToolNode(tools))
  .addEdge(START, 'model')
  .addConditionalEdges('model', toolsCondition)
  .addEdge('tools', 'model')
  .compile({ checkpointer });

async function run({ id, prompt, steps }) {
  const options = { configurable: { thread_id: id }, recursionLimit: 2 * steps + 2 };
  const { messages } = await graph.invoke({ messages: [['user', prompt]] }, options);
  return messages.at(-1).text;
}

const STORED_BYTES = `SELECT
  (SELECT sum(length(checkpoint) + length(metadata)) FROM checkpoints WHERE thread_id = :id) +
  (SELECT sum(length(value)) FROM writes WHERE thread_id = :id)`;

serve({
  run: (jobs) => Promise.all(jobs.map(run)),
  storedBytes: ({ id }) => checkpointer.db.prepare(STORED_BYTES).pluck().get({ id }),
});
