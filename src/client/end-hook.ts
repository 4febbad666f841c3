import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { millis } from '../history/execution.js';
import { describe, isOpen } from '../history/live.js';
import { END_WORKFLOW } from '../log/end.js';

const GRACE_MS = 3000;

type Description = Awaited<ReturnType<typeof describe>>;

/** Gives the `onEnd` of a run or a batch that has just closed a moment, so that whoever waited sees its effect. */
export async function awaitEndHook(
  temporal: Client,
  closed: Description,
  { graceMs = GRACE_MS, signal }: { graceMs?: number; signal?: AbortSignal } = {},
): Promise<void> {
  const until = Math.min(millis(closed?.workflowExecutionInfo?.closeTime), Date.now()) + graceMs;
  for (const { workflowId, workflowTypeName } of closed?.pendingChildren ?? []) {
    while (workflowTypeName === END_WORKFLOW && Date.now() < until) {
      const hook = await describe(temporal, workflowId ?? '').catch(() => undefined);
      if (!hook || !isOpen(hook)) break;
      await sleep(25, undefined, { signal });
    }
  }
}
