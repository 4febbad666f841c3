import type { Client } from '@temporalio/client';
import { historyToJSON, type JSONPayload, payloadToJSON } from '@temporalio/common/proto-utils';
import { BATCH_WORKFLOW, type BatchInput } from '../batch/protocol.js';
import type { Claim } from '../log/entries.js';
import { Execution } from './execution.js';
import { getConverter, describe, executionId } from './live.js';
import { decode, type HistoryEvent, inlineStored, retrieve } from './payloads/decode.js';

/** The version of the file around the events. What the events hold has its own, in the agent's spec. */
export const EXPORT_VERSION = 1;

export interface ExportedExecution {
  id: string;
  runId: string;
  historyBytes: number;
  /** In Temporal's own JSON, so that its tools read this object as a history. */
  events: unknown[];
}

/** A whole result that was stored beside the history. */
export interface ExportedResult {
  claim: Claim;
  payload: JSONPayload;
}

/** An execution, or without `runId` the latest under the id. */
interface Wanted {
  id: string;
  runId?: string;
}

export const isBatchHistory = (events: HistoryEvent[]): boolean =>
  events[0]?.workflowExecutionStartedEventAttributes?.workflowType?.name === BATCH_WORKFLOW;

/**
 * One JSON document, `{ longhaulExport, id, executions, results }`, a line at a time. The first execution listed under
 * an id is its latest. Payloads are copied as they are stored, so encrypted ones stay encrypted.
 */
export async function* exportRun(client: Client, id: string): AsyncGenerator<string> {
  const wanted: Wanted[] = [{ id }];
  const written = new Set<string>();
  const claims = new Map<string, Claim>();
  const head = `{"longhaulExport":${EXPORT_VERSION},"id":${JSON.stringify(id)},"executions":[\n`;

  for (const each of wanted) {
    const description = await describe(client, each.id, each.runId);
    if (!description || written.has(executionId(description))) continue;
    const runId = executionId(description);
    const events = await fetchEvents(client, each.id, runId);
    const needs = await findReferences(new Execution(each.id, runId, getConverter(client)), events, client);
    wanted.push(...needs.executions);
    for (const claim of needs.claims) claims.set(JSON.stringify(claim), claim);

    const historyBytes = Number(description.workflowExecutionInfo?.historySizeBytes);
    yield `${written.size > 0 ? ',' : head}{"id":${JSON.stringify(each.id)},"runId":"${runId}","historyBytes":${historyBytes},"events":[\n`;
    for (const [index, event] of events.entries()) yield `${index > 0 ? ',' : ''}${eventToJson(event)}\n`;
    yield ']}\n';
    written.add(runId);
  }

  yield '],"results":[\n';
  for (const [index, claim] of [...claims.values()].entries()) {
    const result: ExportedResult = { claim, payload: payloadToJSON(await retrieve(getConverter(client), claim)) };
    yield `${index > 0 ? ',' : ''}${JSON.stringify(result)}\n`;
  }
  yield ']}\n';
}

function eventToJson(event: HistoryEvent): string {
  const { events } = JSON.parse(historyToJSON({ events: [event] })) as Pick<ExportedExecution, 'events'>;
  return JSON.stringify(events[0]);
}

async function fetchEvents(client: Client, workflowId: string, runId: string): Promise<HistoryEvent[]> {
  const { events } = await client.workflow.getHandle(workflowId, runId).fetchHistory();
  await inlineStored(getConverter(client), events ?? []);
  return events ?? [];
}

/** What else must be in the file for this execution to be understood. */
async function findReferences(
  execution: Execution,
  events: HistoryEvent[],
  client: Client,
): Promise<{ executions: Wanted[]; claims: Claim[] }> {
  if (isBatchHistory(events)) {
    const { input, continuedExecutionRunId: runId } = events[0]?.workflowExecutionStartedEventAttributes ?? {};
    const members = (await decode<BatchInput>(getConverter(client), input))?.items.map(({ id }) => ({ id })) ?? [];
    return { executions: [...(runId ? [{ id: execution.id, runId }] : []), ...members], claims: [] };
  }
  for (const event of events) await execution.take(event);
  const { from } = execution.input;
  const children = execution.log.flatMap(({ entry }) => (entry.type === 'delegated' ? [{ id: entry.child }] : []));
  return {
    executions: [...(from ? [{ id: from.id, runId: from.execution }] : []), ...children],
    claims: execution.log.flatMap(({ entry }) =>
      entry.type === 'result' && entry.whole && 'claim' in entry.whole ? [entry.whole.claim] : [],
    ),
  };
}
