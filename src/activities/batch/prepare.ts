import type { Agent } from '../../agent/agent.js';
import { findModel } from '../../agent/models.js';
import type { WorkspaceHost } from '../../agent/workspace.js';
import { inputProblem, type Prepared, type RunInput } from '../../log/input.js';
import { buildTranscript } from '../../log/transcript.js';
import type { Clients } from '../../model/clients.js';
import { planStep } from '../../model/step.js';
import type { ActivityAttempt } from '../attempt.js';
import type { Requests } from '../message-batch/create.js';
import { openRun } from '../open-run.js';

interface Services {
  agents: Map<string, Agent>;
  clients: Clients;
  host: WorkspaceHost;
  requests: Requests;
}

/**
 * Describes a row's agent and plans its first request, each of which would cost the row an activity. Whatever may be
 * slow or may fail is left to the row, so that it holds up no other.
 */
export async function prepareRun(input: RunInput, services: Services, attempt: ActivityAttempt): Promise<Prepared[]> {
  const { agents, clients, requests } = services;
  const agent = input.agent === undefined ? agents.values().next().value : agents.get(input.agent);
  const isPlain = agent && typeof agent.system !== 'function' && agent.sources.length === 0;
  if (!isPlain || input.from || inputProblem(input) || attempt.context.info.attempt > 1) return [];
  const { context, labels, model, needsPrice, outlook } = input;
  const opened = await openRun(
    { context, labels, model, needsPrice, isSubagent: false, isRow: true },
    agent,
    services,
    attempt,
  ).catch(() => undefined);
  if (opened?.type !== 'opened') return [];
  if (!outlook?.deadline) return [opened];
  const transcript = buildTranscript([{ type: 'begun', execution: '', input }, opened]);
  const client = clients.get(findModel(agent, opened.spec));
  const { queued } = await planStep(transcript, { client, outlook, onQueued: requests.remember });
  return queued ? [opened, queued] : [opened];
}
