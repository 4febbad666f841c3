/** Brings a message batch's results to their runs. */
import type { Client } from '@temporalio/client';
import pMap from 'p-map';
import { isDeeperThan } from '../../common/json.js';
import { isTransient } from '../../history/live.js';
import { RunReader } from '../../history/reader.js';
import type { BatchedResult } from '../../log/pool.js';
import type { PoolTask } from './protocol.js';
import { isAwaited } from '../../log/pooled.js';
import { priceUsage } from '../../log/prices.js';
import type { MessageBatches } from '../../model/message-batches.js';
import { MAX_NESTING } from '../../model/reply.js';
import type { ActivityAttempt } from '../attempt.js';
import { countSpend } from '../metrics.js';
import { returnAll, RUNS_AT_ONCE, tell } from './tell.js';

/** An earlier attempt may have brought the reply to a run that has closed since. */
async function hasTaken(client: Client, run: string, id: string): Promise<boolean> {
  const reader = new RunReader(client, run);
  try {
    return !isAwaited(await reader.state(await reader.snapshot()), { id });
  } catch (error) {
    if (isTransient(error)) throw error;
    return false;
  }
}

export async function deliverResults(
  { kind, tickets, messageBatch }: PoolTask<'deliverResults'>,
  api: MessageBatches,
  attempt: ActivityAttempt,
): Promise<Record<string, number> | undefined> {
  const { client, limits, checkpoint } = attempt;
  // Telling thousands of runs takes minutes, and a download may break meanwhile. The next must get further.
  const { done, unclaimed } = (checkpoint.delivery ??= { done: [], unclaimed: {} });
  const waiting = new Map(tickets.map((ticket, position) => [ticket.id, { ...ticket, position }]));
  for (const position of done) waiting.delete(tickets[position]?.id ?? '');

  async function deliver([id, result]: [string, BatchedResult]): Promise<void> {
    const ticket = waiting.get(id);
    if (!ticket) return;
    const { run, position } = ticket;
    waiting.delete(id);
    const spend = 'message' in result ? priceUsage(result.message.usage, kind) : undefined;
    const fits = !isDeeperThan(2 * MAX_NESTING, result) && Buffer.byteLength(JSON.stringify(result)) <= limits.reply;
    const kept = fits ? result : { reason: 'The reply from the message batch is too large to keep.' };
    const isTaken = await tell(client, run, 'returned', { id, result: kept, spend });
    if (spend && isTaken) countSpend({ name: kind.agent, model: kind.model }, spend, attempt);
    else if (spend && !(await hasTaken(client, run, id))) unclaimed[id] = spend.usd;
    done.push(position);
  }

  await pMap(await api.download(messageBatch), deliver, { concurrency: RUNS_AT_ONCE });
  if (waiting.size === tickets.length) return undefined;
  await returnAll(client, [...waiting.values()], { reason: 'The message batch has no result for this request.' });
  return unclaimed;
}
