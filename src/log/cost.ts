/** What one execution has spent itself. Its sub-agents and its predecessors count their own, so sums of these are exact. */
import type { Entry } from './log.js';

export function findOwnUsd(entry: Entry): number {
  // After a Reset, one entry repeats the cost of the steps that were dropped, which their own execution still has.
  const isCopy = entry.type === 'spent' || (entry.type === 'wasted' && !!entry.reset);
  return (!isCopy && 'spend' in entry && entry.spend?.usd) || 0;
}

/** Every time zone's midnight falls on a quarter of an hour. */
export const SLOT_MS = 900_000;

/** Dollars by model, and then by quarter of an hour since the epoch. */
export type Slots = Record<string, Record<string, number>>;

/** A run's memo has this, so that a report of costs needs no history. */
export interface OwnCost {
  /** The end of the execution's id. A later execution begins with a copy of this one's memo. */
  of: string;
  usd: Slots;
}

export const tagExecution = (execution: string): string => execution.slice(-8);

export function addToSlots(slots: Slots, model: string, at: number, usd: number): void {
  const [bySlot, slot] = [(slots[model] ??= {}), Math.floor(at / SLOT_MS)];
  bySlot[slot] = Math.round(((bySlot[slot] ?? 0) + usd) * 1e9) / 1e9;
}
