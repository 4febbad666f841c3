/** What 0.1.0 and 0.2.0 began goes on with 0.2.0's own code, so today's code need not replay their histories. */
import { patched } from '@temporalio/workflow';
import { isOldFormat, type Versioned } from '../../log/format.js';
import * as frozen from './0.2.0.js';

export const released = frozen as Record<keyof typeof frozen, (...input: unknown[]) => Promise<never>>;

/**
 * Whether a release began this execution, or it belongs to a job that a release began. The workflows of one job signal
 * each other, so they need the same code. Otherwise this leaves a marker, at which the releases' workers stop.
 */
export function isReleased(input?: Versioned, isPartOfJob?: unknown): boolean {
  const namesOldJob = input?.format === undefined ? !!isPartOfJob : isOldFormat(input);
  return namesOldJob || !patched('longhaul-3');
}
