/** All that activities store passes through here, on its way into history and on its way out. */
import { UsageError } from '../common/errors.js';
import type { Checkpoint } from './attempt.js';
import type { Outcome } from './log.js';
import type { Spend } from './prices.js';

/** The version of what runs and batches store. Data that names none is in format 1, which 0.1.0 wrote. */
export const FORMAT = 2;

export interface Versioned {
  format?: number;
}

export class NewerFormatError extends UsageError {}

/** Refuses data that this code might misread. A worker that refuses leaves the run to a newer worker. */
export function checkFormat({ format = 1 }: Versioned): void {
  if (format <= FORMAT) return;
  throw new NewerFormatError(
    `This was stored by a newer longhaul, in format ${format}. This one reads up to format ${FORMAT}. Upgrade it.`,
  );
}

/** 0.1.0 looks for a format only in an `opened` entry, so an upgrade is stored in that shape to make it refuse. */
interface StoredUpgrade {
  type: 'opened';
  spec: { format: number };
  service?: undefined;
}

export type StoredOutcome = (Outcome | StoredUpgrade) & Versioned & { ref?: string };

export function writeOutcome(outcome: Outcome): StoredOutcome {
  const { type, ref } = outcome;
  return { ...(type === 'upgraded' ? { type: 'opened', spec: { format: FORMAT }, ref } : outcome), format: FORMAT };
}

export function readOutcome(stored: StoredOutcome): Outcome {
  checkFormat(stored);
  if (stored.type !== 'opened' || stored.service) return stored;
  return { type: 'upgraded', format: stored.spec.format, ref: stored.ref };
}

/** Format 1 kept the cost of broken streams in the heartbeat details until a request succeeded. */
export function readCheckpoint({ wasted, ...checkpoint }: Checkpoint & { wasted?: Spend }): Checkpoint {
  return wasted?.usd ? { ...checkpoint, ifCutOff: { type: 'wasted', spend: wasted } } : checkpoint;
}
