/** Finds the ledgers of daily budgets. */
import { createHash } from 'node:crypto';
import type { Client } from '@temporalio/client';
import { DAY_MEMO, type DayMemo } from '../jobs/day.js';
import type { DailyLimit } from '../log/spec.js';
import { describe, getConverter, isOpen } from './live.js';
import { readMemo } from './payloads/decode.js';

/** A ledger's id is this and its agent's name. Ids are never encrypted, so the label is hashed. */
export function toDayPrefix(taskQueue: string, { per, value }: Pick<DailyLimit, 'per' | 'value'>): string {
  const sharers = JSON.stringify([taskQueue, ...(value === undefined ? [] : [per, value])]);
  return `daily-budget+${createHash('sha256').update(sharers).digest('hex').slice(0, 24)}/`;
}

export async function readDay(client: Client, ledger: string): Promise<{ memo?: DayMemo; isOpen: boolean }> {
  const description = await describe(client, ledger);
  const memo = await readMemo<DayMemo>(getConverter(client), description?.workflowExecutionInfo ?? {}, DAY_MEMO);
  return { memo, isOpen: !!description && isOpen(description) };
}
