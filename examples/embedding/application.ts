// A Temporal application as it was before longhaul, but for the line with the plugin.
import { fileURLToPath } from 'node:url';
import { Client } from '@temporalio/client';
import { NativeConnection, Worker } from '@temporalio/worker';
import { agentPlugin } from 'longhaul/worker';
import * as activities from './activities.js';
import { support } from './agent.js';

export const taskQueue = 'helpdesk';
export const connection = await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS });
export const temporal = new Client({ connection });

export const worker = await Worker.create({
  connection,
  taskQueue,
  workflowsPath: fileURLToPath(new URL('workflows.ts', import.meta.url)),
  activities,
  shutdownGraceTime: '10 minutes',
  plugins: [agentPlugin({ agents: [support] })],
});
