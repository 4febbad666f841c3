/** A batch that is launched again keeps the runs that it has. These checks make sure that they are the right ones. */
import { isDeepStrictEqual } from 'node:util';
import type { Client } from '@temporalio/client';
import { stringify } from 'safe-stable-stringify';
import type { Link } from '../link.js';
import { listRuns } from '../list.js';
import { UsageError } from '../../common/errors.js';
import { shellWord } from '../../common/labels.js';
import { brief } from '../../common/text.js';
import { describe, getConverter } from '../../history/live.js';
import { readMemo } from '../../history/payloads/decode.js';
import { findBatch } from '../../history/released.js';
import type { RunMemo } from '../../log/protocol.js';
import { listPlaceholders } from '../../table/template.js';
import type { StoredBatch } from '../../history/batch/stored.js';
import type { Past } from '../../history/batch/past.js';
import { type BatchInput, type BatchItem, keyOf, type Table } from '../../jobs/batch.js';

/** The runs that the batch has already would pass for the new agent's. */
export async function checkSameAgent(link: Link, batch: string, agent: string, before: BatchInput): Promise<void> {
  const earlier = before.agent ?? (await listRuns(link, { batch, limit: 1 }))[0]?.agent ?? agent;
  if (earlier === agent) return;
  throw new UsageError(
    `The batch ${batch} belongs to the agent ${earlier}. To run it with ${agent}, give it another id.`,
  );
}

/** The runs that the batch has already would keep theirs, which may be another customer's. */
export function checkSameOwner(batch: string, given: Pick<BatchInput, 'context' | 'labels'>, before: BatchInput): void {
  const differs = (name: keyof typeof given) =>
    given[name] !== undefined && stringify(given[name]) !== stringify(before[name] ?? {});
  if (!differs('context') && !differs('labels')) return;
  throw new UsageError(
    `The batch ${batch} was started with ${differs('context') ? 'another context' : 'other labels'}. Launch it as before, or give this batch another id.`,
  );
}

/** The rows of a dry batch would pass for done, and those of one model for another's. */
export function checkSameManner(batch: string, given: { model?: string; dry?: boolean }, before: BatchInput): void {
  const hasOtherModel = given.model !== undefined && given.model !== before.model;
  if (!hasOtherModel && !given.dry === !before.dry) return;
  const was = hasOtherModel
    ? `runs on ${before.model ?? "its agent's own model"}`
    : before.dry
      ? 'is dry'
      : 'is not dry';
  throw new UsageError(`The batch ${batch} ${was}. Launch it as before, or give this batch another id.`);
}

/** Whether a launch takes over from the open batch. It does from a pilot, so that one approval holds up no other row. */
export function takesOver(batch: string, { input, memo }: StoredBatch, first = Infinity): boolean {
  if (!memo.later || first <= (input.first ?? Infinity)) return false;
  if (memo.counts.running + memo.counts.queued === 0) return true;
  throw new UsageError(
    `The pilot of ${batch} is still at work, so nothing was started. Launch the rest after: longhaul show ${shellWord(batch)} --follow`,
  );
}

/** If rows are named in another way than before, all of them look new, and are paid for again. */
export function checkSameNaming(batch: string, table: Table | undefined, before: Table | undefined): void {
  const was = findOtherNaming(table, before);
  if (!was) return;
  throw new UsageError(
    `The batch ${batch} was started ${was}, so its rows would all run again. Launch it as before, go on with: longhaul resume ${shellWord(batch)}, or give this batch another id.`,
  );
}

function findOtherNaming(table: Table | undefined, before: Table | undefined): string | undefined {
  if (!before) return table && 'from lines, and this file is now read as a table (named .txt, it is read by lines)';
  if (!table) return 'from a table';
  if (table.key?.toLowerCase() !== before.key?.toLowerCase()) {
    return before.key === undefined ? 'without a key' : `with the key ${before.key}`;
  }
  if (table.key !== undefined) return undefined;
  if (table.template !== before.template) return 'without a key, and with another prompt';
  if (!isDeepStrictEqual(table.columns.toSorted(), before.columns.toSorted()))
    return 'without a key, and with other columns';
  // A prompt that names no column has the whole row in it, in the order of the columns.
  const isMoved = listPlaceholders(table.template).length === 0 && !isDeepStrictEqual(table.columns, before.columns);
  return isMoved ? 'without a key, and with its columns in another order' : undefined;
}

/** Passes the items on, and refuses one whose id belongs to a run that was started from something else. */
export async function* refuseChanged(
  client: Client,
  batch: string,
  { lists, digests, listed }: Past,
  items: AsyncIterable<BatchItem>,
): AsyncGenerator<BatchItem> {
  for await (const item of items) {
    const { id, digest } = item;
    // A row that has not run yet is free to change.
    if ((digests.get(id) ?? digest) !== digest && (await describe(client, id))) {
      throw new UsageError(
        `The row ${brief(keyOf(batch, item), 200)} has changed since its run began, or the prompt or its labels have. Nothing was started. Undo the change, give the row another key, or give the batch another id.`,
      );
    }
    if (listed.has(id) && !digests.has(id) && (await isTaken(client, id, lists.length > 0 ? batch : undefined))) {
      throw new UsageError(`The id ${id} belongs to another run. Give the batch another id.`, {
        code: 'AlreadyExists',
      });
    }
    yield item;
  }
}

async function isTaken(client: Client, id: string, exceptBy: string | undefined): Promise<boolean> {
  const info = (await describe(client, id))?.workflowExecutionInfo;
  if (!info || !exceptBy) return !!info;
  return findBatch(id, await readMemo<RunMemo>(getConverter(client), info, 'longhaul')) !== exceptBy;
}
