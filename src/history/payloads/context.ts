/** An inherited context lies beside the history in chunks, which a run's executions share. A chat then stores each word a few times, not once for every turn. */
import { createHash } from 'node:crypto';
import type { LoadedDataConverter, Payload, StorageDriverTargetInfo } from '@temporalio/common';
import type { Claim } from '../../log/entries.js';
import type { Carried, Chunk, Item } from '../../log/log.js';
import { decode, store } from './decode.js';

/** The context is cut by the largest size first, and the rest by the next. So there are few chunks, and they seldom change. */
const CHUNK_CHARS = [512_000, 64_000, 8000];

/** What is left over at the end is in no chunk. */
function toChunks(items: Item[]): Item[][] {
  const sizes = items.map((item) => JSON.stringify(item).length);
  const chunks: Item[][] = [];
  let start = 0;
  for (const least of CHUNK_CHARS) {
    for (let end = start, size = 0; end < items.length;) {
      size += sizes[end++] ?? 0;
      if (size < least) continue;
      chunks.push(items.slice(start, end));
      [start, size] = [end, 0];
    }
  }
  return chunks;
}

/** Stores the chunks that are not among the `known`. Gives none if the storage takes none. */
export async function storeChunks(
  converter: LoadedDataConverter,
  items: Item[],
  known: Chunk[],
  target: StorageDriverTargetInfo,
): Promise<Chunk[]> {
  const chunks: Chunk[] = [];
  for (const chunk of toChunks(items)) {
    const digest = createHash('sha256').update(JSON.stringify(chunk)).digest('base64url').slice(0, 22);
    const claim = known.find((each) => each.digest === digest)?.claim ?? (await store(converter, chunk, target));
    if (!claim) break;
    chunks.push({ claim, digest, count: chunk.length });
  }
  return chunks;
}

export const countStored = ({ chunks = [] }: Carried): number => chunks.reduce((sum, { count }) => sum + count, 0);

export async function readChunks(
  converter: LoadedDataConverter,
  { chunks = [] }: Carried,
  retrieve: (claim: Claim) => Promise<Payload>,
): Promise<Item[]> {
  const read = async ({ claim }: Chunk) =>
    (await decode<Item[]>(converter, { payloads: [await retrieve(claim)] })) ?? [];
  return (await Promise.all(chunks.map(read))).flat();
}
