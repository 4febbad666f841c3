/** Which workflow a stored payload belongs to, and its removal with that workflow. */
import { existsSync } from 'node:fs';
import { readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { Client } from '@temporalio/client';
import type { Payload, StorageDriverTargetInfo } from '@temporalio/common';
import pLimit from 'p-limit';
import type { Entry, Item } from '../../log/log.js';
import { type ExecutionKey, readEvents } from '../events.js';
import { millis } from '../execution.js';
import { describe, getConverter, isTransient } from '../live.js';
import { listExecutions } from '../search.js';
import { type ExecutionInfo, retrieve, storePayload } from './decode.js';
import { DIRECTORY_DRIVER, type DirectoryDriver, readOwner, readStoredPayload, toOwner } from './directory-driver.js';
import { syncDirectory } from './durable-files.js';

/** A process of 0.1.0 may take this long to record a payload that it has stored. */
const RECORDING_MS = 600_000;

export const toTarget = ({ options }: Client, id: string): StorageDriverTargetInfo => ({
  kind: 'workflow',
  namespace: options.namespace,
  id,
});

export const findPayloadDirectory = (client: Client): string | undefined =>
  (getConverter(client).externalStorage?.getDriver(DIRECTORY_DRIVER) as DirectoryDriver | null | undefined)?.directory;

export async function listFiles(client: Client): Promise<string[]> {
  const directory = findPayloadDirectory(client);
  return directory && existsSync(directory) ? readdir(directory) : [];
}

/** The file that says whose payloads a start is storing. */
export const NOTE_ENDING = '.start';
export const isNote = (name: string): boolean => name.endsWith(NOTE_ENDING);

/** Of these ids, those that have files and no workflow: it never started, or has expired. */
export async function findAbandoned(client: Client, ids: string[]): Promise<string[]> {
  const owners = new Set((await listFiles(client)).map(readOwner));
  const stored = [...new Set(ids)].filter((id) => owners.has(toOwner(client.options.namespace, id)));
  return (await pLimit(8).map(stored, async (id) => ((await describe(client, id)) ? [] : [id]))).flat();
}

/** Lets inherited results name their stored wholes, which otherwise only the predecessor's history does. */
export function attachClaims(items: Item[], log: Entry[]): void {
  const results = new Map(
    log.filter((entry) => entry.type === 'result').map((entry) => [`${entry.step}.${entry.index}`, entry]),
  );
  for (const item of items.filter((each) => each.type === 'result')) {
    const { whole, content } = results.get(`${item.step}.${item.index}`) ?? {};
    // A fork's edit has other content, and no whole.
    if (whole && 'claim' in whole && content === item.content) item.whole = { ...whole };
  }
}

/** Gives the run its own copy of each whole result that it inherits, so that its origin can be deleted. */
export async function copyResults(client: Client, items: Item[], id: string): Promise<void> {
  const converter = getConverter(client);
  for (const item of items) {
    const whole = item.type === 'result' ? item.whole : undefined;
    if (!whole || !('claim' in whole) || whole.claim.driver !== DIRECTORY_DRIVER) continue;
    if (whole.claim.data.owner === toOwner(client.options.namespace, id)) continue;
    // A result that is lost already must not stop the run.
    const payload = await retrieve(converter, whole.claim).catch(() => undefined);
    if (payload) whole.claim = (await storePayload(converter, payload, toTarget(client, id))) ?? whole.claim;
  }
}

/** Removes the files of these workflows, whose executions are about to be deleted. */
export async function removePayloads(client: Client, ids: string[], executions: ExecutionInfo[]): Promise<void> {
  const directory = findPayloadDirectory(client);
  const names = await listFiles(client);
  if (!directory || names.length === 0) return;
  const owners = new Set(ids.map((id) => toOwner(client.options.namespace, id)));
  const ownerless = new Set(names.filter((name) => !name.includes('.')));
  const unshared = ownerless.size > 0 ? await findUnshared(client, directory, ownerless, executions) : [];
  // A file goes before the one that refers to it, so that a second try still finds what is left.
  const owned = names.filter((name) => owners.has(readOwner(name) ?? ''));
  const doomed = [...unshared.toReversed(), ...owned.filter((name) => !isNote(name)), ...owned.filter(isNote)];
  for (const name of doomed) await rm(join(directory, name), { force: true });
  await syncDirectory(directory);
}

/** Only the other histories can tell whether a file without an owner is still needed. */
async function findUnshared(client: Client, directory: string, ownerless: Set<string>, executions: ExecutionInfo[]) {
  const read = async (execution?: ExecutionKey | null) =>
    findReferences(client, directory, await readEvents(client, execution ?? {}));
  const found = await pLimit(8).map(executions, ({ execution }) => read(execution));
  const names = new Set(found.flat().filter((name) => ownerless.has(name)));
  if (names.size === 0) return [];
  const ours = new Set(executions.map(({ execution }) => execution?.runId));
  for await (const { execution } of listExecutions(client, '')) {
    if (!ours.has(execution?.runId)) for (const name of await read(execution)) names.delete(name);
    if (names.size === 0) break;
  }
  // Storing a payload again renews its file, so a fresh one that these executions did not write is another run's.
  const since = executions.reduce(
    (last, { closeTime }) => Math.max(last, millis(closeTime)),
    Date.now() - RECORDING_MS,
  );
  const unshared = [];
  for (const name of names) {
    const file = await stat(join(directory, name)).catch(() => undefined);
    if (file && file.mtimeMs <= since) unshared.push(name);
  }
  return unshared;
}

/** The files without an owner that any payload in `value` names, also from inside a stored payload. */
async function findReferences(client: Client, directory: string, value: unknown): Promise<string[]> {
  const names: string[] = [];
  for (const payload of payloadsIn(value)) {
    const text = await toText(client, payload);
    for (const [claim, sha256 = ''] of text.matchAll(/\{[^{}]*"sha256": ?"([0-9a-f]{64})"[^{}]*\}/g)) {
      const owner = /"owner": ?"(\w+)"/.exec(claim)?.[1];
      if (!owner) names.push(sha256);
      const claimData = { sha256, ...(owner && { owner }) };
      const stored = await readStoredPayload(directory, { claimData }).catch(() => undefined);
      names.push(...(await findReferences(client, directory, stored)));
    }
  }
  return names;
}

function payloadsIn(value: unknown): Payload[] {
  if (typeof value !== 'object' || !value || value instanceof Uint8Array) return [];
  return 'metadata' in value && 'data' in value ? [value as Payload] : Object.values(value).flatMap(payloadsIn);
}

async function toText(client: Client, payload: Payload): Promise<string> {
  let payloads = [payload];
  try {
    for (const codec of getConverter(client).payloadCodecs.toReversed()) payloads = await codec.decode(payloads);
  } catch (error) {
    // A run under another key has other ciphertext, so it shares no file with ours.
    if (isTransient(error)) throw error;
  }
  return Buffer.from(payloads[0]?.data ?? []).toString();
}
