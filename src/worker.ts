import { NativeConnection, Worker, type WorkerOptions, type WorkerPlugin } from '@temporalio/worker';
import { findTarget, unreachable } from './client/service/target.js';
import { MAX_TIMER_MS } from './common/deadline.js';
import { checkOptions, withoutUndefined } from './common/options.js';
import { dataConverterFor } from './history/payloads/converter.js';
import { readSettings, type Settings } from './settings/settings.js';
import { TEMPORAL_OPTIONS } from './worker/options.js';
import { agentPlugin, type AgentPluginOptions, PLUGIN_OPTIONS } from './worker/plugin.js';

export { createLogger } from './worker/telemetry/logger.js';
export { agentPlugin, type AgentPluginOptions } from './worker/plugin.js';

export interface CreateWorkerOptions extends AgentPluginOptions, Partial<WorkerOptions> {}

const TUNING = {
  stickyQueueScheduleToStartTimeout: '1s',
  // With fewer pollers, a busy worker's tasks wait past that second, and each such run is replayed from its start.
  maxConcurrentWorkflowTaskPolls: 40,
  maxHeartbeatThrottleInterval: '100ms',
  // When this time is up a shutdown cancels running tools, so it is as long as a timer can be. Tools have timeouts.
  shutdownGraceTime: MAX_TIMER_MS,
  // A run that drops out is replayed at its next step, so the largest batch has to fit.
  maxCachedWorkflows: 550,
} satisfies Partial<WorkerOptions>;

/** Activities mostly wait, on a model or a tool. */
const ACTIVITY_SLOTS = 1000;

/** Creates a worker for these agents. Without a `connection` it connects by the settings, and disconnects after `run()`. */
export async function createWorker(options: CreateWorkerOptions): Promise<Worker> {
  checkOptions('createWorker()', options, { ...PLUGIN_OPTIONS, ...TEMPORAL_OPTIONS });
  const { agents, maxModelRequests, settings = readSettings({ ownService: !!options.connection }), ...rest } = options;
  const plugin = agentPlugin({ agents, maxModelRequests, settings });
  const own = rest.connection ? undefined : await connect(settings);
  const disconnect = () => Promise.allSettled([own?.connection.close()]);
  const disconnecting: WorkerPlugin = {
    name: 'longhaul-connection',
    runWorker: (worker, run) => run(worker).finally(disconnect),
  };
  return Worker.create({
    ...TUNING,
    ...(!rest.tuner && { maxConcurrentActivityTaskExecutions: ACTIVITY_SLOTS }),
    taskQueue: settings.taskQueue,
    ...own,
    ...withoutUndefined(rest),
    ...(own && { connection: own.connection }),
    dataConverter: dataConverterFor(settings, rest.dataConverter),
    plugins: [disconnecting, plugin, ...(rest.plugins ?? [])],
  }).catch(async (error: unknown) => {
    await disconnect();
    throw error;
  });
}

async function connect(settings: Settings) {
  const target = await findTarget(settings);
  const connection = await NativeConnection.connect(target.options).catch((error: unknown) => {
    throw unreachable(target, error);
  });
  return { connection, namespace: target.namespace };
}
