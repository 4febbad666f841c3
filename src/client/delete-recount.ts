import { reopenBatch } from '../history/batch/reopen.js';
import { awaitClose, describe } from '../history/live.js';
import { ignoreUnreadable, type Target } from './delete-target.js';
import type { Link } from './link.js';
import { listWorkers } from './service/workers.js';

/** Has each batch that stays count its rows again. That takes a worker, so without one it waits for its next launch. */
export async function recountBatches({ temporal }: Link, deleted: Target[]): Promise<void> {
  for (const batch of new Set(deleted.flatMap((target) => target.batch ?? []))) {
    const taskQueue = (await describe(temporal, batch))?.executionConfig?.taskQueue?.name;
    if (!taskQueue || (await listWorkers(temporal, taskQueue)).length === 0) continue;
    if (await reopenBatch(temporal, taskQueue, batch).catch(ignoreUnreadable)) await awaitClose(temporal, batch);
  }
}
