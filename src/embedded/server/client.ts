// The SDK is large, so the supervisor loads this file only when it has a use for it.
import { Client } from '@temporalio/client';
import { openConnection } from '../../history/connection.js';
import { dataConverterFor } from '../../history/payloads/converter.js';
import type { Settings } from '../../settings/settings.js';

export async function withClient<T>(address: string, settings: Settings, work: (client: Client) => Promise<T>) {
  const connection = openConnection({ address });
  try {
    return await work(new Client({ connection, dataConverter: dataConverterFor(settings) }));
  } finally {
    await connection.close();
  }
}
