import type { Client } from '@temporalio/client';
import pTimeout from 'p-timeout';
import type { WorkerStatus } from '../../embedded/protocol.js';
import type { Settings } from '../../settings/settings.js';

/** Says whether the service answers in time. */
export async function isAnswering(client: Client, milliseconds: number): Promise<boolean> {
  const { workflowService, options } = client;
  const asked = client
    .withDeadline(Date.now() + milliseconds, () => workflowService.describeNamespace({ namespace: options.namespace }))
    .catch(() => undefined);
  // The client's own retries outlast a deadline on the call.
  return (await pTimeout(asked, { milliseconds, message: false })) !== undefined;
}

export const noAnswerNotice = ({ embedded }: Settings): string =>
  embedded
    ? 'The embedded server does not answer. Its log may say why. To restart it: longhaul down && longhaul up'
    : 'The Temporal service does not answer. Check that it is running, and that TEMPORAL_ADDRESS can be reached.';

export const isBlocked = (worker: Partial<WorkerStatus> | null): boolean =>
  !!worker?.blocked?.some(({ pid }) => pid === worker.pid);

export function blockedNotices(worker: WorkerStatus | null): string[] {
  return (worker?.blocked ?? []).map(({ pid, tool, runId }) => {
    const culprit = `${tool ? `the tool ${tool}` : 'code'}${runId ? ` in the run ${runId}` : ''}`;
    return (
      `The worker with pid ${pid} is blocked by ${culprit}, which does not yield. Its other calls wait. ` +
      `It is ended if the block outlasts the call's timeout. To end it now: kill -9 ${pid}`
    );
  });
}
