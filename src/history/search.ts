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

/**
 * The open executions and then the closed ones, each once. With its own page token, an SQL server passes over all the
 * earlier pages again. So each page here begins at the time at which the one before has ended.
 */
export async function* listMany(client: Client, query: string, pageSize = 1000): AsyncGenerator<ExecutionInfo> {
  const seen = new Set<string | null | undefined>();
  const isNew = ({ execution }: ExecutionInfo) => seen.size < seen.add(execution?.runId).size;
  for await (const info of listExecutions(client, `${query} AND ExecutionStatus = 'Running'`, pageSize)) {
    if (isNew(info)) yield info;
  }
  for (let bound: string | undefined = "ExecutionStatus != 'Running'"; bound;) {
    const closed = listExecutions(client, `${query} AND ${bound}`, pageSize);
    const before: string = bound;
    let read = 0;
    bound = undefined;
    for await (const info of closed) {
      if (isNew(info)) yield info;
      const next = ++read % pageSize === 0 && `CloseTime <= '${toExactTime(info.closeTime)}'`;
      // A whole page may have closed at one time.
      if (!next || next === before) continue;
      bound = next;
      break;
    }
  }
}

/** In ISO 8601, with the nanoseconds. */
export function toExactTime(time: ExecutionInfo['closeTime']): string {
  const seconds = new Date(Number(time?.seconds ?? 0) * 1000).toISOString().slice(0, 19);
  return `${seconds}.${String(time?.nanos ?? 0).padStart(9, '0')}Z`;
}

/** A string in a visibility query. The server fails on a NUL with an error that the client would retry for ever. */
export function quoted(text: string): string {
  if (text.includes('\0')) throw new UsageError('A filter cannot hold a NUL character. Remove it.');
  return `'${text.replace(/[\\']/g, '\\$&')}'`;
}
