import type { Client } from '@temporalio/client';
import proto from '@temporalio/proto';
import { fullDiskNotice } from '../../embedded/disk.js';
import { embeddedStatus } from '../../embedded/index.js';
import type { WorkerStatus } from '../../embedded/protocol.js';
import type { Settings } from '../../settings/settings.js';
import { connectService } from './connection.js';
import { answers, blockedNotices, noAnswerNotice } from './trouble.js';

/** A part that is not running is `null`. Pids are known only for the embedded service. */
export interface ServiceStatus {
  embedded: boolean;
  supervisor: { pid: number } | null;
  server: { pid?: number; address: string; ui?: string } | null;
  worker: (Partial<WorkerStatus> & { identities?: string[] }) | null;
  notices: string[];
}

const { TaskQueueType } = proto.temporal.api.enums.v1;
const ANSWER_MS = 5000;
const SHORT_RETENTION_DAYS = 30;
/** A live worker renews its polls every minute. The server lists a dead one for five. */
const POLL_RENEWAL_SECONDS = 90;

/** Starts nothing. */
export async function inspectService(settings: Settings): Promise<ServiceStatus> {
  const embedded = settings.embedded ? await embeddedStatus(settings) : undefined;
  const urgent = embedded ? [await fullDiskNotice(settings.home), ...blockedNotices(embedded.worker)] : [];
  const statusOf = (
    parts: Omit<ServiceStatus, 'embedded' | 'notices'>,
    ...notices: (string | false | undefined)[]
  ) => ({
    embedded: settings.embedded,
    ...parts,
    notices: [...urgent, ...notices].filter((notice) => typeof notice === 'string'),
  });
  if (embedded && !embedded.server)
    return statusOf(embedded, embedded.worker ? noAnswerNotice(settings) : noWorkerNotice(settings));
  const { temporal, address, ui, close } = await connectService(settings);
  try {
    const own = { supervisor: null, server: { address, ui }, worker: null };
    if (!(await answers(temporal, ANSWER_MS))) return statusOf(embedded ?? own, noAnswerNotice(settings));
    const parts = embedded ?? { ...own, worker: await pollers(temporal, settings) };
    return statusOf(
      parts,
      embedded?.server?.notice,
      !parts.worker && noWorkerNotice(settings),
      await retentionNotice(temporal),
      !settings.payloadDir &&
        'Large payloads have nowhere to go, so large results are cut. ' +
          'Set LONGHAUL_PAYLOAD_DIR to a directory that every worker and client shares.',
    );
  } finally {
    await close();
  }
}

const noWorkerNotice = ({ embedded, taskQueue }: Settings) =>
  embedded
    ? 'No worker is running, so open runs do not move. Start one: longhaul up'
    : `No worker is running on the task queue ${taskQueue}, so open runs do not move. Start one: longhaul worker`;

async function pollers(
  { workflowService, options }: Client,
  { taskQueue }: Settings,
): Promise<ServiceStatus['worker']> {
  const described = await workflowService.describeTaskQueue({
    namespace: options.namespace,
    taskQueue: { name: taskQueue },
    taskQueueType: TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
  });
  const identities = described.pollers
    .filter(({ lastAccessTime }) => Date.now() / 1000 - Number(lastAccessTime?.seconds) < POLL_RENEWAL_SECONDS)
    .map(({ identity }) => identity ?? '');
  return identities.length > 0 ? { identities } : null;
}

async function retentionNotice({ workflowService, options: { namespace } }: Client): Promise<string | undefined> {
  const { config } = await workflowService.describeNamespace({ namespace });
  const hours = Math.round(Number(config?.workflowExecutionRetentionTtl?.seconds ?? 0) / 3600);
  if (hours >= SHORT_RETENTION_DAYS * 24) return undefined;
  return (
    `Retention is only ${hours > 48 ? `${Math.round(hours / 24)} days` : `${hours} hours`}: after that an ended run ` +
    'cannot be shown, resumed or forked. Raise it in Temporal Cloud, or with: ' +
    `temporal operator namespace update --namespace ${namespace} --retention 365d`
  );
}
