/** An empty file for each batch outlasts it, so that a launch can tell a batch that is gone from a new one. */
import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Client } from '@temporalio/client';
import { toOwner, writeStoredFile } from './directory-driver.js';
import { findPayloadDirectory } from './ownership.js';

const toName = (client: Client, id: string) => `used-${toOwner(client.options.namespace, id)}.batch`;

export function isMarkedAsUsed(client: Client, id: string): boolean {
  const directory = findPayloadDirectory(client);
  return !!directory && existsSync(join(directory, toName(client, id)));
}

export async function markAsUsed(client: Client, id: string): Promise<void> {
  const directory = findPayloadDirectory(client);
  if (directory && !isMarkedAsUsed(client, id)) await writeStoredFile(directory, toName(client, id), '');
}

export async function unmarkAsUsed(client: Client, id: string): Promise<void> {
  const directory = findPayloadDirectory(client);
  if (directory) await rm(join(directory, toName(client, id)), { force: true });
}
