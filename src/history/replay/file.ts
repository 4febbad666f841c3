import { createReadStream } from 'node:fs';
import { getBOMEncoding, TextDecoder } from '@exodus/bytes/encoding-lite.js';
import { JSONParser } from '@streamparser/json';
import type { Payload } from '@temporalio/common';
import { historyFromJSON, JSONToPayload } from '@temporalio/common/proto-utils';
import { isNamed } from '../../agent/errors.js';
import { errorMessage, UsageError } from '../../common/errors.js';
import { is } from '../../common/options.js';
import { brief } from '../../common/text.js';
import { EXPORT_VERSION, type ExportedExecution, type ExportedResult } from '../export.js';
import type { HistoryEvent } from '../payloads/decode.js';

/** The path of an export or of a downloaded history, or its content, such as `run.export()`. */
export type Source = string | AsyncIterable<string | Uint8Array>;

export const SOURCE = is.required(
  is.kind<Source>(
    'the path of an export, or its text in pieces',
    (value) => typeof value === 'string' || Symbol.asyncIterator in Object(value) || Array.isArray(value),
  ),
);

export interface History extends Omit<ExportedExecution, 'events'> {
  events: HistoryEvent[];
}

export interface Contents {
  /** The first is the latest execution of the run that was exported. */
  histories: History[];
  /** The whole tool results, each under the JSON of its storage claim. */
  results: Map<string, Payload>;
}

/** Reads a piece at a time, since an export can be longer than a string can. */
export async function readContents(source: Source): Promise<Contents> {
  const contents: Contents = { histories: [], results: new Map() };
  const paths = ['$.longhaulExport', '$.executions.*', '$.results.*', '$.events'];
  const parser = new JSONParser({ paths, keepStack: false, stringBufferSize: 1 << 16 });
  parser.onValue = ({ value, key, stack }) => take(contents, stack[1]?.key ?? key, value);
  try {
    for await (const text of readText(source)) parser.write(text);
    if (!parser.isEnded) throw new Error('it is empty or cut short');
    if (contents.histories.length === 0) throw new Error('it holds no history');
    return contents;
  } catch (error) {
    throw unreadable(source, error);
  }
}

export function unreadable(source: Source, error: unknown): unknown {
  if (isNamed(error, 'UsageError')) return error;
  if (isNamed(error, 'ExternalStorageNotConfiguredError')) {
    return new UsageError('This history refers to stored payloads. Set LONGHAUL_PAYLOAD_DIR as the workers do.');
  }
  return new UsageError(
    `Cannot read ${typeof source === 'string' ? source : 'the export'}: ${brief(errorMessage(error), 200)}. Give the ` +
      'output of longhaul export or of temporal workflow show -o json, or an encoded download from the Temporal UI.',
    { cause: error },
  );
}

async function* readText(source: Source): AsyncGenerator<string> {
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  for await (const chunk of typeof source === 'string' ? (createReadStream(source) as AsyncIterable<Buffer>) : source) {
    if (typeof chunk === 'string') yield chunk;
    else yield (decoder ??= new TextDecoder(getBOMEncoding(chunk) ?? 'utf-8')).decode(chunk, { stream: true });
  }
}

function take({ histories, results }: Contents, field: unknown, value: unknown): void {
  if (field === 'longhaulExport' && value !== EXPORT_VERSION) {
    const format = brief(JSON.stringify(value), 20);
    throw new UsageError(`This export has the format ${format}, not ${EXPORT_VERSION}. Upgrade longhaul to read it.`);
  }
  if (field === 'executions') histories.push({ ...(value as ExportedExecution), events: eventsIn(value) });
  if (field === 'events') histories.push(downloaded(eventsIn({ events: value })));
  if (field === 'results') {
    const { claim, payload } = value as ExportedResult;
    results.set(JSON.stringify(claim), JSONToPayload(payload));
  }
}

function eventsIn(json: unknown): HistoryEvent[] {
  const events = historyFromJSON(json).events ?? [];
  if (!events[0]?.workflowExecutionStartedEventAttributes) throw new Error('a history lacks its first event');
  const gap = events.findIndex(({ eventId }, index) => Number(eventId) !== index + 1);
  if (gap >= 0) throw new Error(`a history lacks its event ${gap + 1}`);
  return events;
}

/** A downloaded history does not hold its size on the server, so that counts as 0. */
function downloaded(events: HistoryEvent[]): History {
  const { workflowId, originalExecutionRunId } = events[0]?.workflowExecutionStartedEventAttributes ?? {};
  const reset = events.findLast((event) => event.workflowTaskFailedEventAttributes?.newRunId);
  const runId = reset?.workflowTaskFailedEventAttributes?.newRunId ?? originalExecutionRunId ?? '';
  return { id: workflowId || runId, runId, historyBytes: 0, events };
}
