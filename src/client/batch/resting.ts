import type { Client } from '@temporalio/client';
import pLimit from 'p-limit';
import { describe, getConverter, isOpen } from '../../history/live.js';
import { readMemo } from '../../history/payloads/decode.js';
import { RunReader } from '../../history/reader.js';
import { findBatch } from '../../history/released.js';
import { listExecutions, quoted } from '../../history/search.js';
import { RUN_WORKFLOW, type RunMemo } from '../../log/protocol.js';

/** How many of the batch's rows wait for a person or a timer, by their own word and not the batch's. */
export async function countResting(client: Client, batch: string): Promise<number> {
  const query = `WorkflowId STARTS_WITH ${quoted(`${batch}/`)} AND WorkflowType = '${RUN_WORKFLOW}' AND ExecutionStatus = 'Running'`;
  const ids = new Set<string>();
  for await (const { execution } of listExecutions(client, query)) ids.add(execution?.workflowId ?? '');
  const resting = await pLimit(8).map(ids, async (id) => {
    const description = await describe(client, id);
    if (!description || !isOpen(description) || description.pendingWorkflowTask) return false;
    const memo = await readMemo<RunMemo>(getConverter(client), description.workflowExecutionInfo ?? {}, 'longhaul');
    return !memo?.parent && findBatch(id, memo) === batch && (!!memo?.waiting || (await isAsleep(client, id)));
  });
  return resting.filter(Boolean).length;
}

async function isAsleep(client: Client, id: string): Promise<boolean> {
  const reader = new RunReader(client, id);
  const state = await reader.state(await reader.snapshot());
  for (const { phase } of state.calls) {
    if (phase?.type === 'sleep' || phase?.type === 'postponed') return true;
    if (phase?.type === 'delegated' && (await describe(client, phase.child)) && (await isAsleep(client, phase.child)))
      return true;
  }
  return false;
}
