import { createHash } from 'node:crypto';
import { mkdir, readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { type Payload, type StorageDriver, StorageDriverClaim } from '@temporalio/common';
import { errorMessage, UsageError } from '../../common/errors.js';
import { syncDirectory, writeDurably } from './durable-files.js';
import { payloadFromBytes, payloadToBytes } from './payload-bytes.js';

export const DIRECTORY_DRIVER = 'longhaul-directory';

export interface DirectoryDriver extends StorageDriver {
  directory: string;
}

/**
 * Keeps each payload in a file named `SHA256.OWNER`, where the owner is the workflow that it was stored for. No two
 * workflows share a file, so deleting one cannot harm another. The files of 0.1.0 have no owner, and may be shared.
 */
export function directoryDriver(directory: string): DirectoryDriver {
  return {
    name: DIRECTORY_DRIVER,
    type: 'longhaul.directory',
    directory,
    store: ({ limiter, target }, payloads) => {
      const owner = target?.id === undefined ? undefined : toOwner(target.namespace, target.id);
      return Promise.all(payloads.map((each) => limiter.permit(each, () => storePayload(directory, each, owner))));
    },
    retrieve: ({ limiter }, claims) =>
      Promise.all(claims.map((claim) => limiter.permit(claim, () => readStoredPayload(directory, claim)))),
  };
}

const hash = (data: Uint8Array | string) => createHash('sha256').update(data).digest('hex');

export const toOwner = (namespace: string, id: string): string => hash(`${namespace}\n${id}`).slice(0, 32);

const toFileName = ({ sha256 = '', owner }: Record<string, string>) => (owner ? `${sha256}.${owner}` : sha256);

async function storePayload(directory: string, payload: Payload, owner?: string): Promise<StorageDriverClaim> {
  const bytes = payloadToBytes(payload);
  const claimData = { sha256: hash(bytes), ...(owner && { owner }) };
  await writeStoredFile(directory, toFileName(claimData), bytes);
  return new StorageDriverClaim(claimData);
}

export const readOwner = (name: string): string | undefined => /\.([0-9a-f]{32})(?:\.|$)/.exec(name)?.[1];

/** A draft that a crash leaves has the file's owner in its name too, so it is deleted with the rest. */
export async function writeStoredFile(directory: string, name: string, bytes: Uint8Array | string): Promise<void> {
  const created = await mkdir(directory, { recursive: true, mode: 0o700 });
  if (created) await syncDirectory(dirname(created));
  await writeDurably(join(directory, name), bytes, `.${name}.tmp`);
}

export async function readStoredPayload(directory: string, { claimData }: StorageDriverClaim): Promise<Payload> {
  const name = toFileName(claimData);
  if (!/^[0-9a-f]{64}(\.[0-9a-f]{32})?$/.test(name))
    throw new UsageError('The history has a malformed reference to a payload.');
  const path = join(directory, name);
  const bytes = await readFile(path).catch((error: unknown) => {
    throw new UsageError(
      `Cannot read a stored payload: ${errorMessage(error)}. Every worker and client needs the same payload directory.`,
    );
  });
  if (hash(bytes) !== claimData.sha256)
    throw new UsageError(`The stored payload ${path} is damaged. Restore it from a backup.`);
  return payloadFromBytes(bytes);
}
