/** Keeps the workflow ids that longhaul derives short enough for every database. */
import { createHash } from 'node:crypto';

/** Temporal's column in PostgreSQL and MySQL counts characters. The server retries a longer id for ever. */
const MAX_ID_CHARS = 255;
/** Leaves room for the longest id that a workflow makes from its own: that of a message batch. */
const MAX_RUN_ID_CHARS = MAX_ID_CHARS - '/request-pool+12345678'.length;
const MAX_ROW_ID_CHARS = MAX_RUN_ID_CHARS - '/~1234567890abc'.length;

/** The end of a sub-agent's id: the place of its call, or a hash if the id was shortened. */
export const SUBAGENT_SUFFIX = /\/(?:\d+\.\d+-[0-9a-f]{6}|~[0-9a-f]{13})$/;

const countChars = (text: string): number => Array.from(text).length;

const toHash = (text: string, digits: number) => `~${createHash('sha256').update(text).digest('hex').slice(0, digits)}`;

/** `BATCH/KEY`. If that is too long, a hash takes the place of the key's end. */
export function toRowId(batch: string, key: string): string {
  const id = `${batch}/${key}`;
  if (countChars(id) <= MAX_ROW_ID_CHARS) return id;
  const hash = toHash(key, 16);
  const room = Math.max(0, MAX_ROW_ID_CHARS - countChars(`${batch}/${hash}`));
  return `${batch}/${Array.from(key).slice(0, room).join('')}${hash}`;
}

/** A hash takes the place of as many levels as it must. The id stays below its top run's, where a deletion looks. */
export function fitSubagentId(id: string): string {
  const suffix = `/${toHash(id, 13)}`;
  let [fitted, ancestor] = [id, id];
  while (countChars(fitted) > MAX_RUN_ID_CHARS && SUBAGENT_SUFFIX.test(ancestor)) {
    ancestor = ancestor.replace(SUBAGENT_SUFFIX, '');
    fitted = ancestor + suffix;
  }
  return fitted;
}
