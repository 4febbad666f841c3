/** An experiment is a fork that is not live. It has its origin's labels, but it is the operator's. */
import type { Client } from '@temporalio/client';
import { markExperiment, type RunInput } from '../log/input.js';
import type { RunMemo } from '../log/protocol.js';
import { readInput } from './input.js';
import { getConverter } from './live.js';
import { type ExecutionInfo, readMemo } from './payloads/decode.js';

/** A run that ends before it has copied its origin overwrites its own memo without the mark. This key stays. */
export const EXPERIMENT_MEMO = 'longhaulExperiment';

export async function isExperiment(client: Client, info: ExecutionInfo): Promise<boolean> {
  const { [EXPERIMENT_MEMO]: isMarked, longhaulFork: isFork } = info.memo?.fields ?? {};
  if (isMarked ?? (await readMemo<RunMemo>(getConverter(client), info, 'longhaul'))?.isExperiment) return true;
  // A fork that 0.2.0 started has no such key.
  const input = isFork && (await readInput<RunInput>(client, info.execution ?? {}));
  return !!input && !!markExperiment(input).isExperiment;
}
