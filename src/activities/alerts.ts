import type { Client } from '@temporalio/client';
import type { Agent } from '../agent/agent.js';
import { parseContext } from '../agent/context.js';
import { revealInProse } from '../common/invisible.js';
import { shellWord } from '../common/labels.js';
import { readBatch } from '../history/batch/stored.js';
import { describe, isTransient } from '../history/live.js';
import { RunReader } from '../history/reader.js';
import { toUiLink } from '../history/ui-link.js';
import { BATCH_WORKFLOW } from '../jobs/batch.js';
import type { AlertTask } from '../log/alert.js';
import { describeSharers } from '../log/daily.js';
import type { Labels } from '../log/labels.js';
import type { AgentSpec } from '../log/spec.js';
import { findAgent } from './agents.js';
import type { ActivityAttempt } from './attempt.js';
import { awaitClose, END_PATIENCE_MS, runHook } from './hooks.js';

interface Services {
  agents: Map<string, Agent>;
  findUi?: () => Promise<string | undefined>;
}

export async function announceAlert(task: AlertTask, { agents, findUi }: Services, attempt: ActivityAttempt) {
  const agent = findAgent(agents, task.agent, attempt, END_PATIENCE_MS);
  if (!agent.onAlert) return;
  const { alert, per, execution } = task;
  const { runId, type } = alert;
  if (execution && task.isEnding && !attempt.checkpoint.failures) await awaitClose(runId, execution, attempt);
  const job = await readJob(attempt.client, runId).catch((error: unknown) => {
    if (isTransient(error)) throw error;
    return undefined;
  });
  const url = job && toUiLink(attempt.client, await findUi?.().catch(() => undefined), runId);
  const lines = [
    alert.message,
    per !== undefined && `This is the budget${describeSharers({ per, value: job?.labels?.[per] })}.`,
    job && `See: ${url ?? `longhaul show ${shellWord(runId)}`}`,
  ];
  const message = revealInProse(lines.filter(Boolean).join('\n'));
  async function callHook() {
    const given = job?.context ?? task.context;
    // A context that does not fit may be the very reason for the alert.
    const context =
      job?.spec?.name === agent.name ? job.spec.context : await parseContext(agent, given).catch(() => given ?? {});
    return agent.onAlert?.({ runId, type, message, ...(url && { url }), context });
  }
  await runHook('onAlert', callHook, attempt);
}

async function readJob(
  client: Client,
  id: string,
): Promise<{ context?: unknown; labels?: Labels; spec?: AgentSpec } | undefined> {
  const isBatch = (await describe(client, id))?.workflowExecutionInfo?.type?.name === BATCH_WORKFLOW;
  if (isBatch) return (await readBatch(client, id))?.input;
  const reader = new RunReader(client, id);
  const { givenContext: context, labels, spec } = await reader.state(await reader.snapshot());
  return { context, labels, spec };
}
