import type { Client } from '@temporalio/client';
import { AGENT_ATTRIBUTE, WAITING_ATTRIBUTE } from '../log/protocol.js';
import type { ExecutionInfo } from './payloads/decode.js';

/** Whether the service has our search attributes. A query tells, without the rights of an operator. */
export function isSearchable(client: Client): Promise<boolean> {
  return client.workflow.count(`${AGENT_ATTRIBUTE} = '' AND ${WAITING_ATTRIBUTE} = true`).then(
    () => true,
    () => false,
  );
}

/** Leaves memos undecoded. The SDK's own list decodes them, and so fails as a whole on one that it cannot read. */
export async function* listExecutions(client: Client, query: string, pageSize = 500): AsyncGenerator<ExecutionInfo> {
  const { namespace } = client.options;
  let nextPageToken: Uint8Array | undefined;
  do {
    const page = await client.workflowService.listWorkflowExecutions({ namespace, query, pageSize, nextPageToken });
    yield* page.executions;
    nextPageToken = page.nextPageToken;
  } while (nextPageToken.length > 0);
}

/** A string in a visibility query. */
export const quoted = (text: string): string => `'${text.replace(/[\\']/g, '\\$&')}'`;
