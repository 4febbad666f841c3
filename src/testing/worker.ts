import { randomUUID } from 'node:crypto';
import { Client } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { createActivities } from '../activities/index.js';
import { type Agent, agentsByName } from '../agent/agent.js';
import type { ToolSource } from '../agent/tool.js';
import { connect, type Longhaul } from '../client/index.js';
import { prebuiltBundle } from '../common/dist.js';
import { openConnection } from '../history/connection.js';
import { dataConverterFor } from '../history/payloads/converter.js';
import { settingsFrom } from '../settings/settings.js';
import { getServer } from './server.js';

/** Calls may share a source, such as an MCP server, so sources close only when no call is at work. */
const sources = new Set<ToolSource>();
let workers = 0;

const NO_TRACES = { stepEnded: { fn() {} }, executionEnded: { fn() {} } };

/** Serves the agent from this process while `work` lasts. Its task queue is its own, so names cannot clash. */
export async function withWorker<T>(agent: Agent, work: (client: Longhaul) => Promise<T>): Promise<T> {
  const { address, home } = await getServer();
  const settings = settingsFrom({}, { home });
  const { activities, sinks } = createActivities({ agents: [agent], settings });
  const shared = { taskQueue: randomUUID(), dataConverter: dataConverterFor(settings) };
  silenceRuntime();
  const native = await NativeConnection.connect({ address });
  const connection = openConnection({ address, channelArgs: { 'grpc.enable_http_proxy': 0 } });
  workers++;
  try {
    for (const each of agentsByName([agent]).values()) each.sources.forEach((source) => sources.add(source));
    const client = await connect({ taskQueue: shared.taskQueue, client: new Client({ ...shared, connection }) });
    const worker = await Worker.create({
      ...shared,
      connection: native,
      workflowBundle: prebuiltBundle(),
      activities,
      sinks: { ...sinks, longhaul: NO_TRACES },
      maxHeartbeatThrottleInterval: '100ms',
    });
    return await worker.runUntil(() => work(client).finally(() => client.close()));
  } finally {
    const unused = --workers === 0 ? [...sources].filter((source) => sources.delete(source)) : [];
    await Promise.allSettled([native, connection, ...unused].map((each) => each.close()));
  }
}

/** By default the SDK logs each change of a worker's state, and takes over Ctrl-C. */
function silenceRuntime(): void {
  try {
    Runtime.install({
      logger: new DefaultLogger('ERROR'),
      telemetryOptions: { logging: { filter: { core: 'ERROR', other: 'ERROR' } } },
      shutdownSignals: [],
    });
  } catch {
    // A process has one runtime, and another call or the test itself has installed it.
  }
}
