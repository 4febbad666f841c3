import type { Client } from '@temporalio/client';
import { UsageError } from '../common/errors.js';
import { AGENT_ATTRIBUTE, LABELS_ATTRIBUTE, WAITING_ATTRIBUTE } from '../log/protocol.js';
import { isTransient } from './live.js';
import type { ExecutionInfo } from './payloads/decode.js';

const CHECK_AGAIN_MS = 60_000;

interface Indexes {
  searchable: boolean;
  indexesLabels: boolean;
}

const checks = new WeakMap<object, { answer: Promise<Indexes>; until: number }>();

/** Which of our search attributes the service has. A query tells, without the rights of an operator. */
export function findIndexes(client: Client): Promise<Indexes> {
  const known = checks.get(client.connection);
  if (known && Date.now() < known.until) return known.answer;
  const accepts = (query: string) =>
    client.workflow.count(query).then(
      () => true,
      (error: unknown) => {
        if (!isTransient(error)) return false;
        // An outage is no answer. A run that started without its labels' attribute could never be found by them.
        checks.delete(client.connection);
        throw error;
      },
    );
  const answer = Promise.all([
    accepts(`${AGENT_ATTRIBUTE} = '' AND ${WAITING_ATTRIBUTE} = true`),
    accepts(`${LABELS_ATTRIBUTE} = 'none'`),
  ]).then(([searchable, indexesLabels]) => ({ searchable, indexesLabels }));
  checks.set(client.connection, { answer, until: Date.now() + CHECK_AGAIN_MS });
  return answer;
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

/** A string in a visibility query. The server fails on a NUL with an error that the client would retry for ever. */
export function quoted(text: string): string {
  if (text.includes('\0')) throw new UsageError('A filter cannot hold a NUL character. Remove it.');
  return `'${text.replace(/[\\']/g, '\\$&')}'`;
}
