import {
  defaultPayloadConverter,
  fromPayloadsAtIndex,
  type LoadedDataConverter,
  type Payload,
  type StorageDriverTargetInfo as Target,
} from '@temporalio/common';
// The SDK has no public way to load a data converter, or to resolve the stored payloads in a history.
import {
  decodeExternalStorageReferences,
  loadDataConverter,
  externalStorageRetrieveVisitOptions,
  hasReferenceMarker,
  isReferencePayload,
  newDriverOperationLimit,
  visit,
  walkGetWorkflowExecutionHistoryResponse as walk,
} from '@temporalio/common/internal/internal-non-workflow';
import type { temporal } from '@temporalio/proto';
import { UsageError } from '../../common/errors.js';
import type { Claim } from '../../log/entries.js';

export { loadDataConverter };

export type HistoryEvent = temporal.api.history.v1.IHistoryEvent;

export type ExecutionInfo = temporal.api.workflow.v1.IWorkflowExecutionInfo;

type Payloads = temporal.api.common.v1.IPayloads;

const utf8 = new TextDecoder();

export async function encode({ payloadConverter, payloadCodecs }: LoadedDataConverter, value: unknown) {
  // The SDK encodes UTF-8 in JavaScript, which is slow for a list of rows or of files.
  const isPlainList = payloadConverter === defaultPayloadConverter && Array.isArray(value);
  let payloads = [
    isPlainList
      ? { ...payloadConverter.toPayload([]), data: Buffer.from(JSON.stringify(value)) }
      : payloadConverter.toPayload(value),
  ];
  for (const codec of payloadCodecs) payloads = await codec.encode(payloads);
  return payloads[0] as Payload;
}

export async function decode<T>({ payloadConverter, payloadCodecs }: LoadedDataConverter, encoded?: Payloads | null) {
  let payloads = encoded?.payloads;
  if (payloads) for (const codec of payloadCodecs.toReversed()) payloads = await codec.decode(payloads);
  const { metadata, data } = payloads?.[0] ?? {};
  // The SDK decodes UTF-8 in JavaScript, which takes many times as long as Node does.
  if (data && payloadConverter === defaultPayloadConverter && utf8.decode(metadata?.encoding) === 'json/plain') {
    return JSON.parse(utf8.decode(data)) as T | undefined;
  }
  return fromPayloadsAtIndex<T | undefined>(payloadConverter, 0, payloads);
}

export function readMemo<T>(converter: LoadedDataConverter, { memo }: ExecutionInfo, key: string) {
  const payload = memo?.fields?.[key];
  return decode<T>(converter, { payloads: payload && [payload] });
}

/** Puts externally stored payloads in place of their references. The SDK's history calls leave those unresolved. */
export async function inlineStored(converter: LoadedDataConverter, events: HistoryEvent[]): Promise<void> {
  // The SDK's visit is slow for each payload, stored or not, so it gets only the events that need it.
  const response = { history: { events: events.filter(holdsReference) } };
  if (response.history.events.length === 0) return;
  const { externalStorage } = converter;
  const driverOperationLimit = newDriverOperationLimit(externalStorage);
  await decodeExternalStorageReferences(response, walk, converter);
  const options = externalStorageRetrieveVisitOptions({ externalStorage, payloadCache: false, driverOperationLimit });
  await visit(response, walk, options);
}

function holdsReference(event: HistoryEvent): boolean {
  let isFound = false;
  const check = (payload: Payload) => {
    isFound ||= hasReferenceMarker(payload) || isReferencePayload(payload);
    return payload;
  };
  const visitor = {
    transformPayload: async (payload: Payload) => check(payload),
    transformPayloads: async (payloads: Payload[]) => payloads.map(check),
    skipHeaders: false,
    skipSearchAttributes: true,
  };
  void walk({ history: { events: [event] } }, visitor, undefined);
  return isFound;
}

const limiter = { permit: <T>(_item: unknown, operation: () => Promise<T>) => operation() };

/** Stores a value beside the history, so that neither the workflow nor a replay ever loads it. */
export async function store(
  converter: LoadedDataConverter,
  value: unknown,
  target?: Target,
): Promise<Claim | undefined> {
  return storePayload(converter, await encode(converter, value), target);
}

export async function storePayload(
  converter: LoadedDataConverter,
  payload: Payload,
  target?: Target,
): Promise<Claim | undefined> {
  const driver = converter.externalStorage?.driverSelector({ target }, payload);
  const [claim] = (await driver?.store({ limiter, target }, [payload])) ?? [];
  return driver && claim ? { driver: driver.name, data: claim.claimData } : undefined;
}

/** The payload as it was stored, still encrypted if it was. */
export async function retrieve(converter: LoadedDataConverter, claim: Claim): Promise<Payload> {
  const driver = converter.externalStorage?.getDriver(claim.driver);
  const [payload] = (await driver?.retrieve({ limiter }, [{ claimData: claim.data }])) ?? [];
  if (payload) return payload;
  throw new UsageError(`This result is in the storage "${claim.driver}". Set LONGHAUL_PAYLOAD_DIR as the workers do.`);
}
