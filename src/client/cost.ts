/** Adds up what runs have cost. Each execution counts only its own requests, so no dollar counts twice. */
import type { Client } from '@temporalio/client';
import pLimit from 'p-limit';
import { TIME_ZONE } from '../agent/daily-budget.js';
import { UsageError } from '../common/errors.js';
import { is, type Shape } from '../common/options.js';
import { readDate, readPastTime, type When } from '../common/time.js';
import { type Charge, readLogCharges, readMemoCharges } from '../history/costs.js';
import { getConverter, isTransient } from '../history/live.js';
import { type ExecutionInfo, readMemo } from '../history/payloads/decode.js';
import { listMany } from '../history/search.js';
import { SLOT_MS } from '../log/cost.js';
import { isLabelName } from '../log/labels.js';
import { RUN_WORKFLOW, type RunMemo } from '../log/protocol.js';

export interface CostOptions {
  /** A duration such as `7d`, a date, or an ISO time. Default: all that is stored. */
  since?: When;
  /** Default `agent`. A sub-agent's dollars go to its own name, and to the labels of its top run. */
  by?: 'agent' | 'model' | 'day' | `label:${string}`;
  /** Where a day begins at midnight. Default `UTC`, as for a daily budget. */
  timeZone?: string;
}

/** It leaves out the runs that were deleted or have passed retention. */
export interface Cost {
  usd: number;
  /** Days in their order, and all else dearest first. The key of runs without the label is empty. */
  groups: { key: string; usd: number }[];
  /** How many runs are left out because they cannot be read, as with a missing encryption key. */
  unreadable?: number;
}

const isGrouping = (by: string) =>
  /^(agent|model|day)$/.test(by) || (by.startsWith('label:') && isLabelName(by.slice(6)));

export const COST_OPTIONS: Shape<CostOptions> = {
  since: is.when,
  by: {
    ...is.kind<string>("'agent', 'model', 'day' or 'label:NAME'", (by) => typeof by === 'string' && isGrouping(by)),
    quotes: true,
  },
  timeZone: TIME_ZONE,
};

const PAGE = 1000;
const round = (usd: number) => Math.round(usd * 1e9) / 1e9;

export async function sumCost(client: Client, { since, by = 'agent', timeZone = 'UTC' }: CostOptions): Promise<Cost> {
  const from = since === undefined ? 0 : readPastTime(since, Date.now(), timeZone);
  if (!(from <= Date.now())) {
    throw new UsageError(
      `${JSON.stringify(since)} is no time in the past. Give a duration (7d), a date or an ISO time.`,
    );
  }
  const keyOf = toGrouping(by, timeZone);
  const sums = new Map<string, number>();
  const unreadable = new Set<string>();
  const readLog = pLimit(8);

  async function add(info: ExecutionInfo): Promise<void> {
    try {
      const memo = await readMemo<RunMemo>(getConverter(client), info, 'longhaul');
      const charges = readMemoCharges(info, memo, from) ?? (await readLog(readLogCharges, client, info, from));
      for (const charge of charges) sums.set(keyOf(charge), (sums.get(keyOf(charge)) ?? 0) + charge.usd);
    } catch (error) {
      if (isTransient(error)) throw error;
      unreadable.add(info.execution?.workflowId ?? '');
    }
  }

  const page: ExecutionInfo[] = [];
  for await (const info of listMany(client, toQuery(from), PAGE)) {
    if (page.push(info) >= PAGE) await Promise.all(page.splice(0).map(add));
  }
  await Promise.all(page.map(add));

  const groups = [...sums].map(([key, usd]) => ({ key, usd: round(usd) }));
  return {
    usd: round(groups.reduce((sum, { usd }) => sum + usd, 0)),
    groups: groups.toSorted((a, b) => (by === 'day' ? 0 : b.usd - a.usd) || a.key.localeCompare(b.key, 'en')),
    ...(unreadable.size > 0 && { unreadable: unreadable.size }),
  };
}

function toQuery(from: number): string {
  const isRecent = `(ExecutionStatus = 'Running' OR CloseTime >= '${new Date(from).toISOString()}')`;
  return `WorkflowType = '${RUN_WORKFLOW}'${from > 0 ? ` AND ${isRecent}` : ''}`;
}

function toGrouping(by: string, timeZone: string): (charge: Charge) => string {
  if (by === 'agent' || by === 'model') return (charge) => charge[by] ?? '';
  const name = by.slice('label:'.length);
  if (by !== 'day') return ({ labels = {} }) => (Object.hasOwn(labels, name) && labels[name]) || '';
  // It is slow to read a date in a time zone.
  const dates = new Map<number, string>();
  return ({ at }) => {
    const slot = Math.floor(at / SLOT_MS);
    const date = dates.get(slot) ?? readDate(at, timeZone);
    dates.set(slot, date);
    return date;
  };
}
