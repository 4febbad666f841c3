import { NativeConnection, Worker, type WorkerOptions, type WorkerPlugin } from '@temporalio/worker';
import { createActivities } from './activities/index.js';
import { type Agent, agentsByName } from './agents/agent.js';
import { prebuiltBundle } from './host/workflow-bundle.js';
import { dataConverterFor } from './service/converter.js';
import { readSettings, type Settings } from './service/settings.js';
import { findTarget, unreachable } from './service/target.js';

export interface CreateWorkerOptions extends Partial<WorkerOptions> {
  agents: Agent[];
  /** How many model requests this worker makes at a time. */
  maxModelRequests?: number;
  /** Default: from the environment and `.env`. */
  settings?: Settings;
}

const TUNING = {
  stickyQueueScheduleToStartTimeout: '1s',
  maxHeartbeatThrottleInterval: '100ms',
  // When this time is up a shutdown cancels running tools, so it is as long as a timer can be. Tools have timeouts.
  shutdownGraceTime: '24 days',
  maxCachedWorkflows: 250,
} satisfies Partial<WorkerOptions>;

/** Activities mostly wait, on a model or a tool. */
const ACTIVITY_SLOTS = 1000;

/** A worker for these agents. Without a `connection` it connects by the settings, and disconnects after `run()`. */
export async function createWorker(options: CreateWorkerOptions): Promise<Worker> {
  const { agents, settings = readSettings(), maxModelRequests = settings.maxModelRequests, ...overrides } = options;
  const activities = { ...createActivities({ agents, maxModelRequests }), ...overrides.activities };
  const own = overrides.connection ? undefined : await connect(settings);
  const cleanUp = () => Promise.allSettled([...closeSources(agents), own?.connection.close()]);
  const cleanUpAfterRun: WorkerPlugin = { name: 'longhaul', runWorker: (worker, run) => run(worker).finally(cleanUp) };
  return Worker.create({
    ...TUNING,
    ...(!overrides.tuner && { maxConcurrentActivityTaskExecutions: ACTIVITY_SLOTS }),
    ...(!overrides.workflowsPath && { workflowBundle: prebuiltBundle() }),
    taskQueue: settings.taskQueue,
    dataConverter: dataConverterFor(settings),
    ...own,
    ...overrides,
    ...(own && { connection: own.connection }),
    activities,
    plugins: [cleanUpAfterRun, ...(overrides.plugins ?? [])],
  }).catch(async (error: unknown) => {
    await cleanUp();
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

function closeSources(agents: Agent[]): Promise<void>[] {
  const sources = new Set([...agentsByName(agents).values()].flatMap((agent) => agent.sources));
  return [...sources].map((source) => source.close());
}
