import type { Client } from '@temporalio/client';
import { type ExecutionKey, ignoreNotFound } from './events.js';
import { getConverter } from './live.js';
import { decode, inlineStored } from './payloads/decode.js';

/** What an execution was started with, if the server still has it. */
export async function readInput<T>(client: Client, execution: ExecutionKey): Promise<T | undefined> {
  const request = { namespace: client.options.namespace, execution, maximumPageSize: 1 };
  const page = await client.workflowService.getWorkflowExecutionHistory(request).catch(ignoreNotFound);
  const converter = getConverter(client);
  const events = page?.history?.events?.slice(0, 1) ?? [];
  await inlineStored(converter, events);
  return decode<T>(converter, events[0]?.workflowExecutionStartedEventAttributes?.input);
}
