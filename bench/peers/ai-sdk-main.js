import { fileURLToPath } from 'node:url';
import { createAnthropic } from '@ai-sdk/anthropic';
import { AiSdkPlugin } from '@temporalio/ai-sdk';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { readPage } from '../harness/job.js';
import { serve } from '../harness/rpc.js';

const { ANTHROPIC_BASE_URL, TEMPORAL_ADDRESS, TASK_QUEUE } = process.env;

Runtime.install({ logger: new DefaultLogger('WARN'), shutdownSignals: [] });
const worker = await Worker.create({
  connection: await NativeConnection.connect({ address: TEMPORAL_ADDRESS }),
  taskQueue: TASK_QUEUE,
  workflowsPath: fileURLToPath(new URL('ai-sdk-workflow.js', import.meta.url)),
  activities: { readPage: async (input) => readPage(input) },
  plugins: [new AiSdkPlugin({ modelProvider: createAnthropic({ baseURL: `${ANTHROPIC_BASE_URL}/v1` }) })],
});
serve({});
await worker.run();
