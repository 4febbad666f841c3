import type { DataConverter } from '@temporalio/common';
import type { BundlerPlugin, WorkerPlugin } from '@temporalio/worker';
import { createActivities } from '../activities/index.js';
import { type Agent, agentsByName } from '../agent/agent.js';
import { AGENT } from '../agent/reference.js';
import { prebuiltBundle } from '../common/dist.js';
import { UsageError } from '../common/errors.js';
import { checkOptions, is, type Shape } from '../common/options.js';
import { embeddedStatus } from '../embedded/index.js';
import { hasOurCodec } from '../history/payloads/converter.js';
import { readSettings, type Settings } from '../settings/settings.js';
import { bundlerPlugin } from './bundling.js';
import { launchJob } from './launch.js';
import { openTelemetry, type Telemetry } from './telemetry/index.js';

export interface AgentPluginOptions {
  /** The agents to serve. The first is the default. */
  agents: readonly Agent[];
  /** Each worker makes at most this many model requests at a time. */
  maxModelRequests?: number;
  /** By default they are read from the environment and `.env`. */
  settings?: Settings;
}

export const PLUGIN_OPTIONS: Shape<AgentPluginOptions> = {
  agents: is.required(is.listOf(AGENT)),
  maxModelRequests: is.limit,
  settings: is.having('encryptionKeys', "longhaul's own settings"),
};

/**
 * Adds these agents to a Temporal worker, or longhaul's workflows to a bundle. The host's workflows, activities,
 * interceptors, sinks, data converter and tuning stay as they are.
 */
export function agentPlugin(options: AgentPluginOptions): WorkerPlugin & BundlerPlugin {
  checkOptions('agentPlugin()', options, PLUGIN_OPTIONS);
  const { agents, settings = readSettings({ ownService: true }) } = options;
  const { maxModelRequests = settings.maxModelRequests } = options;
  const sources = new Set([...agentsByName(agents).values()].flatMap((agent) => agent.sources));
  let telemetry: Promise<Telemetry> | undefined;
  let runningWorkers = 0;
  return {
    ...bundlerPlugin,
    async configureWorker(host) {
      checkConverter(host.dataConverter, settings);
      const { interceptor, sinks } = await (telemetry ??= openTelemetry());
      const ours = createActivities({ agents, settings, maxModelRequests, launchJob, findUi: () => findUi(settings) });
      return {
        ...host,
        ...(!host.workflowsPath && !host.workflowBundle && { workflowBundle: prebuiltBundle() }),
        activities: { ...ours.activities, ...host.activities },
        interceptors: { ...host.interceptors, activity: [...(host.interceptors?.activity ?? []), interceptor] },
        sinks: { ...sinks, ...ours.sinks, ...host.sinks },
      };
    },
    async runWorker(worker, run) {
      runningWorkers++;
      try {
        await run(worker);
      } finally {
        const unused = --runningWorkers === 0 ? [...sources] : [];
        await Promise.allSettled([telemetry?.then(({ flush }) => flush()), ...unused.map((source) => source.close())]);
      }
    },
  };
}

const findUi = async (settings: Settings) =>
  (settings.embedded && (await embeddedStatus(settings)).server?.ui) || settings.uiUrl;

/** Changing the converter would change the host's own payloads, and ignoring the key would leave runs in the clear. */
function checkConverter(converter: DataConverter | undefined, { encryptionKeys, payloadDir }: Settings): void {
  const ignored = [
    encryptionKeys.length > 0 && !hasOurCodec(converter) && 'LONGHAUL_ENCRYPTION_KEY',
    payloadDir && !converter?.externalStorage && 'LONGHAUL_PAYLOAD_DIR',
  ].find(Boolean);
  if (!ignored) return;
  throw new UsageError(
    `${ignored} is set, and this worker's data converter does not use it. ` +
      'Give the worker and its clients dataConverter: agentDataConverter(yours), or unset it.',
  );
}
