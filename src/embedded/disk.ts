import { randomUUID } from 'node:crypto';
import { open, rm } from 'node:fs/promises';
import { join } from 'node:path';

const LEAST_ROOM_BYTES = 1 << 20;
const NO_ROOM = new Set(['ENOSPC', 'EDQUOT', 'EFBIG']);

/** Says what to do if the home has no room. It tries a write, since a count of free blocks misses a quota. */
export async function fullDiskNotice(home: string): Promise<string | undefined> {
  const path = join(home, `room-${randomUUID()}`);
  try {
    const file = await open(path, 'wx');
    await rm(path)
      .then(() => file.writeFile(Buffer.alloc(LEAST_ROOM_BYTES)))
      .finally(() => file.close());
    return undefined;
  } catch (error) {
    if (!NO_ROOM.has((error as NodeJS.ErrnoException).code ?? '')) return undefined;
    return `The disk that holds ${home} is full, so runs cannot be saved. Free some space, and they go on.`;
  }
}
