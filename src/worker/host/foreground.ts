import type { Client } from '@temporalio/client';
import { agentsByName } from '../../agent/agent.js';
import { connectService } from '../../client/service/connection.js';
import { announceWorker } from '../../embedded/foreground-workers.js';
import { findConfig } from '../../settings/config-path.js';
import { hasCredentials, missingCredentials, usesDefaultClient } from '../../settings/credentials.js';
import { listenAddress, type Settings } from '../../settings/settings.js';
import { createWorker } from '../../worker.js';
import { loadAgents } from '../config/config.js';
import { serveHealth } from './health.js';
import { keyProblems } from './key-check.js';
import { takeOverProcess } from './process.js';

/** Serves a config in this process. The first SIGINT or SIGTERM drains it, and a second ends it at once. */
export async function runForegroundWorker(settings: Settings, config: string | undefined): Promise<void> {
  const health = listenAddress(settings, 'LONGHAUL_HEALTH_ADDRESS');
  const logger = takeOverProcess(listenAddress(settings, 'LONGHAUL_METRICS_ADDRESS'));
  const path = findConfig(config);
  const agents = [...agentsByName(await loadAgents(path)).values()];
  if (agents.some(usesDefaultClient) && !(await hasCredentials(process.env))) throw missingCredentials();
  const { temporal } = await connectService(settings);
  await checkKeys(temporal, settings);
  const worker = await createWorker({ agents, settings });
  if (health) await serveHealth(health, worker, temporal);
  const names = agents.map(({ name }) => name);
  const withdraw = settings.embedded ? await announceWorker(settings, path, names) : undefined;
  const drain = () => {
    if (worker.getState() !== 'RUNNING') process.exit(1);
    logger.info('Letting running calls finish. A second signal ends them');
    worker.shutdown();
    withdraw?.();
  };
  process.on('SIGINT', drain).on('SIGTERM', drain);
  logger.info('Serving', { agents: names, taskQueue: settings.taskQueue });
  await worker.run();
}

/** One run under a stray key must not keep a fleet from starting, so only a worker that can read none is refused. */
async function checkKeys(temporal: Client, settings: Settings): Promise<void> {
  const { checked, problems } = await keyProblems(temporal, settings);
  if (problems[0] && problems.length === checked) throw problems[0];
}
