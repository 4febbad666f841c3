/** Payloads are stored before their workflow starts. Until it has, a note beside them lets a deletion find them. */
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Client } from '@temporalio/client';
import { UsageError } from '../../common/errors.js';
import type { Labels } from '../../log/labels.js';
import { describe, getConverter } from '../live.js';
import { decode, encode } from './decode.js';
import { readOwner, toOwner, writeStoredFile } from './directory-driver.js';
import { findAbandoned, findPayloadDirectory, isNote, listFiles, NOTE_ENDING, removePayloads } from './ownership.js';
import { payloadFromBytes, payloadToBytes } from './payload-bytes.js';

interface Note {
  id: string;
  labels?: Labels;
  at: number;
}

interface Start<Stored> extends Omit<Note, 'at'> {
  store: () => Promise<Stored>;
  /** If this throws, the workflow may have started all the same, so its files and the note stay. */
  start: (stored: Stored) => Promise<boolean>;
}

export async function storeAndStart<T>(client: Client, { id, labels, store, start }: Start<T>): Promise<boolean> {
  const directory = findPayloadDirectory(client);
  if (!directory) return start(await store());
  const name = `${randomUUID()}.${toOwner(client.options.namespace, id)}${NOTE_ENDING}`;
  const path = join(directory, name);
  const note = await encode(getConverter(client), { id, labels, at: Date.now() } satisfies Note);
  await writeStoredFile(directory, name, payloadToBytes(note));
  const deleted = () => new UsageError(`${id} was deleted while it was being stored, so nothing was started.`);
  let stored: T;
  try {
    stored = await store();
    if (!existsSync(path)) throw deleted();
  } catch (error) {
    await discard(client, id, name);
    await rm(path, { force: true });
    throw hasLostDraft(error) ? deleted() : error;
  }
  const isNew = await start(stored);
  await rm(path, { force: true });
  return isNew;
}

/** A deletion takes a file that is still being written too, and the note only after it. */
function hasLostDraft(error: unknown): boolean {
  const { code, syscall } = Object(error) as NodeJS.ErrnoException;
  return code === 'ENOENT' && syscall === 'rename';
}

/** Removes what a start has stored, unless a workflow or another start with the same id may need it. */
async function discard(client: Client, id: string, note: string): Promise<void> {
  const isRival = (name: string) => name !== note && isNote(name) && readOwner(name) === readOwner(note);
  if (!(await listFiles(client)).some(isRival) && !(await describe(client, id))) await removePayloads(client, [id], []);
}

/** The starts that have stored something, and have no workflow. One under another key cannot be read. */
export async function listUnfinishedStarts(client: Client): Promise<Note[]> {
  const directory = findPayloadDirectory(client) ?? '';
  const read = async (name: string) =>
    decode<Note>(getConverter(client), { payloads: [payloadFromBytes(await readFile(join(directory, name)))] });
  const notes: Note[] = [];
  for (const name of (await listFiles(client)).filter(isNote)) {
    const note = await read(name).catch(() => undefined);
    // Another namespace may use the same directory.
    if (note && readOwner(name) === toOwner(client.options.namespace, note.id)) notes.push(note);
  }
  const abandoned = new Set(
    await findAbandoned(
      client,
      notes.map(({ id }) => id),
    ),
  );
  return notes.filter(({ id }) => abandoned.has(id));
}
