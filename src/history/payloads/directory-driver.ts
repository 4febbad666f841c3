import { createHash } from 'node:crypto';
import { mkdir, readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { type Payload, type StorageDriver, StorageDriverClaim } from '@temporalio/common';
import { errorMessage, UsageError } from '../../common/errors.js';
import { syncDirectory, writeDurably } from './durable-files.js';
import { payloadFromBytes, payloadToBytes } from './payload-bytes.js';

/** Keeps each payload in a file named by its SHA-256. Histories refer to the driver's name and to `sha256`. */
export function directoryDriver(directory: string): StorageDriver {
  return {
    name: 'longhaul-directory',
    type: 'longhaul.directory',
    store: ({ limiter }, payloads) =>
      Promise.all(payloads.map((payload) => limiter.permit(payload, () => storePayload(directory, payload)))),
    retrieve: ({ limiter }, claims) =>
      Promise.all(claims.map((claim) => limiter.permit(claim, () => readStoredPayload(directory, claim)))),
  };
}

const hash = (bytes: Uint8Array) => createHash('sha256').update(bytes).digest('hex');

async function storePayload(directory: string, payload: Payload): Promise<StorageDriverClaim> {
  const bytes = Buffer.from(payloadToBytes(payload));
  const sha256 = hash(bytes);
  const created = await mkdir(directory, { recursive: true, mode: 0o700 });
  if (created) await syncDirectory(dirname(created));
  await writeDurably(join(directory, sha256), bytes);
  return new StorageDriverClaim({ sha256 });
}

export async function readStoredPayload(directory: string, { claimData }: StorageDriverClaim): Promise<Payload> {
  const { sha256 = '' } = claimData;
  if (!/^[0-9a-f]{64}$/.test(sha256)) throw new UsageError('The history has a malformed reference to a payload.');
  const path = join(directory, sha256);
  const bytes = await readFile(path).catch((error: unknown) => {
    throw new UsageError(
      `Cannot read a stored payload: ${errorMessage(error)}. Every worker and client needs the same payload directory.`,
    );
  });
  if (hash(bytes) !== sha256) throw new UsageError(`The stored payload ${path} is damaged. Restore it from a backup.`);
  return payloadFromBytes(bytes);
}
