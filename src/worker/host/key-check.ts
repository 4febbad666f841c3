import type { Client } from '@temporalio/client';
import { errorMessage, UsageError } from '../../common/errors.js';
import { EncryptionCodec } from '../../history/payloads/encryption.js';
import type { Settings } from '../../settings/settings.js';

const RUNS_CHECKED = 10;

/** Tries the keys on the newest open runs. A worker that cannot read a run would only use up its attempts. */
export async function keyProblems({ workflowService, options: { namespace } }: Client, settings: Settings) {
  const query = `ExecutionStatus = "Running" AND TaskQueue = ${JSON.stringify(settings.taskQueue)}`;
  const newest = { namespace, query, pageSize: RUNS_CHECKED };
  const { executions } = await workflowService.listWorkflowExecutions(newest);
  const codec = new EncryptionCodec(settings.encryptionKeys);
  const problems: UsageError[] = [];
  const checks = executions.map(async ({ execution }) => {
    const { history } = await workflowService.getWorkflowExecutionHistory({ namespace, execution, maximumPageSize: 1 });
    const input = history?.events?.[0]?.workflowExecutionStartedEventAttributes?.input?.payloads ?? [];
    await codec.decode(input).catch((error: unknown) => {
      const lost = 'If the key is lost, terminate the run in the Temporal UI.';
      problems.push(new UsageError(`Run ${execution?.workflowId} is open. ${errorMessage(error)} ${lost}`));
    });
  });
  await Promise.all(checks);
  return { checked: executions.length, problems };
}
