import { readClock } from '../../common/time.js';

const MINUTE_MS = 60_000;
/** No zone changes its clocks twice within this time. */
const STRIDE_MS = 14 * 86_400_000;

export interface ClockChange {
  at: number;
  /** By how many milliseconds the clocks go forward. It is negative if they go back. */
  shift: number;
}

export function listClockChanges(timeZone: string, from: number, to: number): ClockChange[] {
  const offset = (at: number) => readClock(at, timeZone) - at;
  const changes: ClockChange[] = [];
  for (let start = from - (from % MINUTE_MS); start < to; start += STRIDE_MS) {
    let [before, after] = [start, Math.min(start + STRIDE_MS, to - (to % MINUTE_MS))];
    const old = offset(before);
    const shift = offset(after) - old;
    if (shift === 0) continue;
    while (after - before > MINUTE_MS) {
      const middle = before + Math.floor((after - before) / MINUTE_MS / 2) * MINUTE_MS;
      if (offset(middle) === old) before = middle;
      else after = middle;
    }
    changes.push({ at: after, shift });
  }
  return changes;
}

/** The minutes that the change skips or repeats. Each is a clock's reading, as UTC. */
export function listOddMinutes({ at, shift }: ClockChange, timeZone: string): Date[] {
  const first = readClock(at, timeZone) - Math.max(shift, 0);
  return Array.from({ length: Math.abs(shift) / MINUTE_MS }, (_, index) => new Date(first + index * MINUTE_MS));
}
