import { patched } from '@temporalio/workflow';

/**
 * False while replaying what 0.1.0 did, and true from then on. Its marker in history also makes a 0.1.0 worker refuse
 * the execution, instead of going on with entries that it does not know.
 */
export const isFormat2 = (): boolean => patched('longhaul-format-2');
