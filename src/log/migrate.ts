/** Turns what activities stored, in any format, into today's shapes. */
import type { Checkpoint } from './attempt.js';
import { checkFormat, type Versioned } from './format.js';
import type { Outcome } from './log.js';
import type { Spend } from './prices.js';

/** How 0.2.0 marked an execution of 0.1.0 that it took over. */
interface StoredUpgrade {
  type: 'opened';
  spec: { format: number };
  service?: undefined;
}

export type StoredOutcome = (Outcome | StoredUpgrade) & Versioned & { ref?: string };

export function readOutcome(stored: StoredOutcome): Outcome {
  checkFormat(stored);
  if (stored.type !== 'opened' || stored.service) return stored;
  return { type: 'upgraded', format: stored.spec.format, ref: stored.ref };
}

/** Format 1 kept the cost of broken streams in the heartbeat details until a request succeeded. */
export function readCheckpoint({ wasted, ...checkpoint }: Checkpoint & { wasted?: Spend }): Checkpoint {
  return wasted?.usd ? { ...checkpoint, ifCutOff: { type: 'wasted', spend: wasted } } : checkpoint;
}
