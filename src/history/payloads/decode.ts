import type { LoadedDataConverter, Payload, StorageDriver } from '@temporalio/common';
import {
  decodeExternalStorageReferences,
  decodeFromPayloadsAtIndex,
  encodeToPayload,
  externalStorageRetrieveVisitOptions,
  newDriverOperationLimit,
  visit,
  walkGetWorkflowExecutionHistoryResponse as walk,
} from '@temporalio/common/internal/internal-non-workflow';
import type { temporal } from '@temporalio/proto';
import { UsageError } from '../../common/errors.js';
import type { Claim } from '../../log/entries.js';

export type HistoryEvent = temporal.api.history.v1.IHistoryEvent;

export type ExecutionInfo = temporal.api.workflow.v1.IWorkflowExecutionInfo;

export function decode<T>(
  converter: LoadedDataConverter,
  payloads: { payloads?: Payload[] | null } | null | undefined,
) {
  return decodeFromPayloadsAtIndex<T | undefined>(converter, 0, payloads?.payloads);
}

export function readMemo<T>(
  converter: LoadedDataConverter,
  { memo }: ExecutionInfo,
  key: string,
): Promise<T | undefined> {
  const payload = memo?.fields?.[key];
  return decode<T>(converter, { payloads: payload && [payload] });
}

/** Puts externally stored payloads in place of their references. The SDK's history calls leave those unresolved. */
export async function inlineStored(converter: LoadedDataConverter, events: HistoryEvent[]): Promise<void> {
  const response = { history: { events } };
  const { externalStorage } = converter;
  const driverOperationLimit = newDriverOperationLimit(externalStorage);
  await decodeExternalStorageReferences(response, walk, converter);
  await visit(
    response,
    walk,
    externalStorageRetrieveVisitOptions({ externalStorage, payloadCache: false, driverOperationLimit }),
  );
}

const limiter = { permit: <T>(_item: unknown, operation: () => Promise<T>) => operation() };

/** Stores a value beside the history, so that neither the workflow nor a replay ever loads it. */
export async function store(converter: LoadedDataConverter, value: unknown): Promise<Claim | undefined> {
  const payload = await encodeToPayload(converter, value);
  const driver = converter.externalStorage?.driverSelector({}, payload);
  const [claim] = (await driver?.store({ limiter }, [payload])) ?? [];
  return driver && claim ? { driver: driver.name, data: claim.claimData } : undefined;
}

/** The payload as it was stored, still encrypted if it was. */
export async function retrieve(converter: LoadedDataConverter, claim: Claim): Promise<Payload> {
  const driver: StorageDriver | null | undefined = converter.externalStorage?.getDriver(claim.driver);
  const [payload] = (await driver?.retrieve({ limiter }, [{ claimData: claim.data }])) ?? [];
  if (payload) return payload;
  throw new UsageError(`This result is in the storage "${claim.driver}". Set LONGHAUL_PAYLOAD_DIR as the workers do.`);
}
