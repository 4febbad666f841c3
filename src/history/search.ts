import type { Client } from '@temporalio/client';
import { AGENT_ATTRIBUTE, WAITING_ATTRIBUTE } from '../core/protocol.js';

/** Whether the service has our search attributes. A query tells, without the rights of an operator. */
export function isSearchable(client: Client): Promise<boolean> {
  return client.workflow.count(`${AGENT_ATTRIBUTE} = '' AND ${WAITING_ATTRIBUTE} = true`).then(
    () => true,
    () => false,
  );
}

/** A string in a visibility query. */
export const quoted = (text: string): string => `'${text.replace(/[\\']/g, '\\$&')}'`;
