// The config for the measure `programs`. Each lead takes its prompt for its program, and answers with the result.
import { z } from 'zod';
import { defineAgent, defineTool, subagent } from '../../dist/index.js';
import { scriptedClient, text, textOf, toolCall, toolResults } from '../../dist/testing/index.js';
import { codeMode } from '../../dist/tools/index.js';
import { charge, refund } from '../../test/support/cluster-agent.js';
import { readPage } from '../harness/job.js';
import { TOOL } from '../harness/request.js';
import direct from './agents.js';

const client = scriptedClient((request) => {
  const [result] = toolResults(request);
  return [result ? text(textOf(result.content)) : toolCall('run_code', { code: textOf(request.messages[0].content) })];
});
const lead = (name, tools) =>
  defineAgent({ name, client, tools: [codeMode({ tools })], budget: { usd: 1e9, steps: 1e9 } });

const read = defineTool({
  ...TOOL,
  inputSchema: z.object({ page: z.number(), bytes: z.number().optional() }),
  idempotent: true,
  run: (input) => readPage(input).slice(0, input.bytes),
});

const readMeter = defineTool({
  name: 'read_meter',
  description: 'Gives the time, and the processor time that the worker has used.',
  inputSchema: z.object({}),
  idempotent: true,
  run() {
    const { user, system } = process.cpuUsage();
    return { ms: Date.now(), cpuMs: (user + system) / 1000 };
  },
});

const reader = defineAgent({ name: 'reader', tools: [charge] });

export default [...direct, lead('looping', [read, readMeter]), lead('fanning', [subagent(reader), refund])];
