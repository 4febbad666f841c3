// Tells a copy of a home from one that was moved or restored: a copy's original is still there.
import { randomUUID } from 'node:crypto';
import { mkdir, readdir, readFile, stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import envPaths from 'env-paths';
import { writeDurably } from '../../history/payloads/durable-files.js';
import { databaseIn, HOME_FORMAT, type HomeRecord, homeRecord, jsonFile } from '../home.js';
import { listServedHomes } from './orphans.js';

/** A file for each id says where that home last started, so an original is found after it has moved. */
const PLACES = join(envPaths('longhaul', { suffix: '' }).data, 'homes');

/** Records where the home is now. A copy gets an id of its own, and `copyOf` stays set until its runs are ended. */
export async function identifyHome(home: string, places = PLACES): Promise<HomeRecord> {
  const before = homeRecord(home).read();
  const id = readId(home);
  const original = id && (await findOriginal(home, id, [await readPlace(places, id), before?.path]));
  const record = {
    format: HOME_FORMAT,
    id: id && !original ? id : randomUUID(),
    path: home,
    copyOf: original ?? before?.copyOf,
  };
  await homeRecord(home).write(record);
  // The user's own directory may be read-only, and the home's record finds most originals without it.
  await writePlace(places, record).catch(() => {});
  return record;
}

/** A home from 0.1.0 has no id, but its two random ports serve as one. */
function readId(home: string): string | undefined {
  const id = homeRecord(home).read()?.id;
  if (id) return id;
  const ports = jsonFile<{ server: number; ui: number }>(home, 'ports').read();
  return ports && `${ports.server}-${ports.ui}`;
}

async function findOriginal(home: string, id: string, known: (string | undefined)[]): Promise<string | undefined> {
  for (const path of known) if (path && (await isSameHomeElsewhere(path, home, id).catch(isHidden))) return path;
  // 0.1.0 recorded no place, so its original is looked for where it is likely to be.
  const likely = known.some(Boolean) ? [] : [...listServedHomes(), ...(await listOlderNeighbours(home))];
  for (const path of likely) if (await isSameHomeElsewhere(path, home, id).catch(() => false)) return path;
  return undefined;
}

/** Lists the homes of neighbouring projects whose database was made before this one's. */
async function listOlderNeighbours(home: string): Promise<string[]> {
  const parent = join(home, '../..');
  const homes = (await readdir(parent).catch(() => [])).map((project) => join(parent, project, basename(home)));
  const born = async (path: string) => (await stat(databaseIn(path)).catch(() => undefined))?.birthtimeMs ?? NaN;
  const [ours = NaN, ...theirs] = await Promise.all([home, ...homes].map(born));
  return homes.filter((_, index) => Number(theirs[index]) < ours);
}

async function isSameHomeElsewhere(path: string, home: string, id: string): Promise<boolean> {
  const [there, here] = await Promise.all([stat(path), stat(home), stat(databaseIn(path))]);
  // A mount can show one directory in two places.
  return (there.dev !== here.dev || there.ino !== here.ino) && readId(path) === id;
}

/** An original that belongs to another user cannot be read, and may well be there. */
const isHidden = (error: NodeJS.ErrnoException) => error.code === 'EACCES';

const readPlace = (places: string, id: string) => readFile(join(places, id), 'utf8').catch(() => undefined);

async function writePlace(places: string, { id, path }: HomeRecord): Promise<void> {
  await mkdir(places, { recursive: true, mode: 0o700 });
  await writeDurably(join(places, id), path);
}
