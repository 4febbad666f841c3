import { type Client, isGrpcServiceError } from '@temporalio/client';
import type { temporal } from '@temporalio/proto';
import type { HistoryEvent } from './payloads/decode.js';

export type ExecutionKey = temporal.api.common.v1.IWorkflowExecution;

const GRPC_NOT_FOUND = 5;

export function ignoreNotFound(error: unknown): undefined {
  if (isGrpcServiceError(error) && Number(error.code) === GRPC_NOT_FOUND) return undefined;
  throw error;
}

/** An execution's events as the server has them, with nothing decoded. There are none if it is gone. */
export async function readEvents(client: Client, execution: ExecutionKey): Promise<HistoryEvent[]> {
  const { namespace } = client.options;
  const events: HistoryEvent[] = [];
  let nextPageToken: Uint8Array | undefined;
  do {
    const request = { namespace, execution, nextPageToken };
    const page = await client.workflowService.getWorkflowExecutionHistory(request).catch(ignoreNotFound);
    events.push(...(page?.history?.events ?? []));
    nextPageToken = page?.nextPageToken;
  } while (nextPageToken?.length);
  return events;
}
