// The SDK is large, so the supervisor loads this file only when it has a use for it.
import { Client, Connection } from '@temporalio/client';
import { dataConverterFor } from '../../history/payloads/converter.js';
import type { Settings } from '../../settings/settings.js';

export async function withClient<T>(address: string, settings: Settings, work: (client: Client) => Promise<T>) {
  const connection = Connection.lazy({ address, channelArgs: { 'grpc.max_receive_message_length': 128 << 20 } });
  try {
    return await work(new Client({ connection, dataConverter: dataConverterFor(settings) }));
  } finally {
    await connection.close();
  }
}
