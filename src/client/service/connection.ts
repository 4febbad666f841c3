import { Client, Connection } from '@temporalio/client';
import { openConnection } from '../../history/connection.js';
import { dataConverterFor } from '../../history/payloads/converter.js';
import { type ApprovalSigner, approvalSigner } from '../../settings/approval-proof.js';
import type { Target } from '../../settings/service.js';
import type { Settings } from '../../settings/settings.js';
import { findTarget, unreachable } from './target.js';

interface Service {
  temporal: Client;
  /** Links to runs begin with this URL. */
  ui?: string;
  address: string;
  signApproval: ApprovalSigner;
  close: () => Promise<void>;
}

/** The embedded server restarts within a second or so, and is never behind a proxy. */
const EMBEDDED_CHANNEL = {
  'grpc.initial_reconnect_backoff_ms': 100,
  'grpc.max_reconnect_backoff_ms': 250,
  'grpc.enable_http_proxy': 0,
};
const EMBEDDED_RETRIES = { maxAttempts: 100, maxIntervalMs: () => 300 };

/** Starts the embedded server if that is the service and it is not running. Never starts a worker. */
export async function connectService(settings: Settings): Promise<Service> {
  const target = await findTarget(settings);
  const connection = settings.embedded
    ? openConnection({ ...target.options, channelArgs: EMBEDDED_CHANNEL }, EMBEDDED_RETRIES)
    : await connectToOwn(target);
  return {
    temporal: new Client({ connection, namespace: target.namespace, dataConverter: dataConverterFor(settings) }),
    ui: target.ui,
    address: target.options.address,
    signApproval: approvalSigner(settings),
    close: () => connection.close(),
  };
}

async function connectToOwn(target: Target): Promise<Connection> {
  let connection: Connection | undefined;
  try {
    const channelArgs = { 'grpc.max_reconnect_backoff_ms': 2000 };
    connection = openConnection({ ...target.options, channelArgs, connectTimeout: '5s' });
    await connection.ensureConnected().catch(async (error: unknown) => {
      await probe(target);
      throw error;
    });
    await connection.workflowService.describeNamespace({ namespace: target.namespace });
    return connection;
  } catch (error) {
    await connection?.close();
    throw unreachable(target, error);
  }
}

/** A failed connection says only "deadline". A call without retries throws the cause, such as a bad certificate. */
async function probe({ options }: Target): Promise<void> {
  const connection = Connection.lazy({ ...options, interceptors: [] });
  const call = () => connection.workflowService.getSystemInfo({});
  await connection.withDeadline(Date.now() + 2000, call).finally(() => connection.close());
}
