// It is made by `createWorker`, so whatever tunes longhaul's worker tunes the floor's too.
import { randomBytes } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { takeOverProcess } from '../../dist/worker/host/process.js';
import { SHORT_STACKS } from '../../dist/worker/bundling.js';
import { createWorker } from '../../dist/worker.js';
import { serve } from '../harness/rpc.js';
import agents from './agents.js';

takeOverProcess();
const workflowsPath = fileURLToPath(new URL('empty-workflow.js', import.meta.url));
const worker = await createWorker({
  agents,
  workflowsPath,
  bundlerOptions: { preloadModules: [SHORT_STACKS, workflowsPath] },
  activities: { nothing: async () => {}, filler: async (length) => randomBytes(length / 2).toString('hex') },
  // The codec and the payload storage are longhaul's own cost.
  dataConverter: {},
});
serve({});
await worker.run();
