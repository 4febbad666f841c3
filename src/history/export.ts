import type { Client } from '@temporalio/client';
import { historyToJSON, type JSONPayload, payloadToJSON } from '@temporalio/common/proto-utils';
import { readItems } from './batch/items.js';
import { BATCH_WORKFLOW, type BatchInput } from '../jobs/batch.js';
import type { Claim } from '../log/entries.js';
import type { Entry } from '../log/log.js';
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

/** A whole result, or a chunk of a context, that was stored beside the history. */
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
  const written = new Set<string>();
  const claims = new Map<string, Claim>();
  const head = `{"longhaulExport":${EXPORT_VERSION},"id":${JSON.stringify(id)},"executions":[\n`;

  for await (const { events, references, ...execution } of readExecutions(client, id)) {
    if (written.has(execution.runId)) continue;
    for (const claim of references.claims) claims.set(JSON.stringify(claim), claim);
    yield `${written.size > 0 ? ',' : head}${JSON.stringify(execution).slice(0, -1)},"events":[\n`;
    for (const [index, event] of events.entries()) yield `${index > 0 ? ',' : ''}${eventToJson(event)}\n`;
    yield ']}\n';
    written.add(execution.runId);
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

/** The latest execution under the id, and all that it refers to, a few at a time. */
async function* readExecutions(client: Client, id: string) {
  const queue: Wanted[] = [{ id }];
  const queued = new Set<string>();
  while (queue.length > 0) {
    for (const found of await Promise.all(queue.splice(0, 8).map((wanted) => readExecution(client, wanted)))) {
      if (!found) continue;
      for (const wanted of found.references.executions) {
        const key = JSON.stringify(wanted);
        if (!queued.has(key)) queue.push(wanted);
        queued.add(key);
      }
      yield found;
    }
  }
}

async function readExecution(client: Client, { id, runId: wantedId }: Wanted) {
  const description = await describe(client, id, wantedId);
  if (!description) return undefined;
  const runId = executionId(description);
  const events = (await client.workflow.getHandle(id, runId).fetchHistory()).events ?? [];
  await inlineStored(getConverter(client), events);
  const references = await findReferences(new Execution(id, runId, getConverter(client)), events, client, !wantedId);
  return { id, runId, historyBytes: Number(description.workflowExecutionInfo?.historySizeBytes), events, references };
}

/** What else must be in the file for this execution to be understood. */
async function findReferences(
  execution: Execution,
  events: HistoryEvent[],
  client: Client,
  isLatest: boolean,
): Promise<{ executions: Wanted[]; claims: Claim[] }> {
  if (isBatchHistory(events)) {
    const { input, continuedExecutionRunId: runId } = events[0]?.workflowExecutionStartedEventAttributes ?? {};
    const batch = (await decode<BatchInput>(getConverter(client), input)) ?? {};
    const batchRuns: Wanted[] = [];
    // Continue-as-new leaves the items as they were, so only the latest execution has to name them.
    if (isLatest)
      for await (const items of readItems(client, batch)) batchRuns.push(...items.map(({ id }) => ({ id })));
    return { executions: [...(runId ? [{ id: execution.id, runId }] : []), ...batchRuns], claims: [] };
  }
  for (const event of events) await execution.take(event);
  const { from } = execution.input;
  const children = execution.log.flatMap(({ entry }) => (entry.type === 'delegated' ? [{ id: entry.child }] : []));
  return {
    executions: [...(from ? [{ id: from.id, runId: from.execution }] : []), ...children],
    claims: [...execution.carried, ...execution.log].flatMap(({ entry }) => listClaims(entry)),
  };
}

function listClaims(entry: Entry): Claim[] {
  if (entry.type === 'carried') return entry.chunks?.map(({ claim }) => claim) ?? [];
  return entry.type === 'result' && entry.whole && 'claim' in entry.whole ? [entry.whole.claim] : [];
}
