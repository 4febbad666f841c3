import type { Client } from '@temporalio/client';
import { fullDiskNotice } from '../../embedded/disk.js';
import { embeddedStatus } from '../../embedded/index.js';
import type { EmbeddedStatus, WorkerStatus } from '../../embedded/protocol.js';
import type { Settings } from '../../settings/settings.js';
import { connectService } from './connection.js';
import { isAnswering, isBlocked, blockedNotices, noAnswerNotice } from './trouble.js';
import { listWorkers } from './workers.js';

/** A part that is not running is `null`. Pids are known only for the embedded service. */
export interface ServiceStatus {
  embedded: boolean;
  supervisor: { pid: number } | null;
  server: { pid?: number; address: string; ui?: string; isPrivate?: boolean } | null;
  worker: (Partial<WorkerStatus> & { identities?: string[] }) | null;
  /** Says whether open runs, and any that begin, have all that they need of the service. */
  canMove: boolean;
  notices: string[];
}

const ANSWER_MS = 5000;
const SHORT_RETENTION_DAYS = 30;
const NO_PAYLOAD_DIR =
  'Large payloads have nowhere to go, so large results are cut. ' +
  'Set LONGHAUL_PAYLOAD_DIR to a directory that every worker and client shares.';
const OPEN_TO_OTHERS =
  'The service is open to other users of this machine, who can read, start and steer runs. ' +
  (process.platform === 'linux'
    ? 'To close it, install bubblewrap and allow it user namespaces. Then: longhaul down && longhaul up'
    : 'Only Linux can close it. If you do not trust them, use a service of your own.');

type Findings = Omit<ServiceStatus, 'embedded' | 'notices'> & { notices: (string | false | undefined)[] };

/** Says what is running and what needs attention, and starts nothing. */
export async function inspectService(settings: Settings): Promise<ServiceStatus> {
  const embedded = settings.embedded ? await embeddedStatus(settings) : undefined;
  const fullDisk = embedded && (await fullDiskNotice(settings.home));
  const urgent = [fullDisk, ...blockedNotices(embedded?.worker ?? null)];
  const found = await askServer(settings, embedded);
  const notices = [...urgent, ...found.notices].filter((notice) => typeof notice === 'string');
  return { embedded: settings.embedded, ...found, canMove: found.canMove && !fullDisk, notices };
}

async function askServer(settings: Settings, embedded: EmbeddedStatus | undefined): Promise<Findings> {
  if (embedded && !embedded.server) {
    return {
      ...embedded,
      canMove: false,
      notices: [embedded.worker ? noAnswerNotice(settings) : noWorkerNotice(settings)],
    };
  }
  const { temporal, address, ui, close } = await connectService(settings);
  try {
    const parts = embedded ?? { supervisor: null, server: { address, ui }, worker: null };
    if (!(await isAnswering(temporal, ANSWER_MS)))
      return { ...parts, canMove: false, notices: [noAnswerNotice(settings)] };
    const identities = embedded ? [] : await listWorkers(temporal, settings.taskQueue);
    const worker = identities.length > 0 ? { identities } : parts.worker;
    const notices = [
      embedded?.server?.notice,
      embedded && !embedded.server?.isPrivate && OPEN_TO_OTHERS,
      !worker && noWorkerNotice(settings),
      await retentionNotice(temporal),
      !settings.payloadDir && NO_PAYLOAD_DIR,
    ];
    return { ...parts, worker, canMove: takesWork(worker), notices };
  } finally {
    await close();
  }
}

const takesWork = (worker: ServiceStatus['worker']) =>
  !!worker && (!isBlocked(worker) || !!worker.standIn || !!worker.foreground);

const noWorkerNotice = ({ embedded, taskQueue }: Settings) =>
  embedded
    ? 'No worker is running, so open runs do not move. Start one: longhaul up'
    : `No worker is running on the task queue ${taskQueue}, so open runs do not move. Start one: longhaul worker`;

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
