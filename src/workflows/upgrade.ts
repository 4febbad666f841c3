import { patched } from '@temporalio/workflow';
import { FORMAT } from '../log/format.js';
import type { Run } from './run.js';

/**
 * False while replaying what 0.1.0 did, and true from then on. Its marker in history also makes a 0.1.0 worker refuse
 * the execution, instead of going on with entries that it does not know.
 */
export const isFormat2 = (): boolean => patched('longhaul-format-2');

/** Names the format in the log of an execution that does not have it yet, so that older readers refuse. */
export async function upgradeIfOld(run: Run): Promise<void> {
  if (isFormat2() && run.state.format < FORMAT) await run.perform('upgradeRun', {}, `Store in format ${FORMAT}`);
}
