import { createHash } from 'node:crypto';

const LONGEST = 64;
const HASH_LENGTH = 8;

/**
 * Maps each name to one that the API accepts, whatever their order. A good name stays as it is. A cleaned one
 * that is empty, too long or no longer unique ends in a hash of the original.
 */
export function acceptableNames(names: string[], forbidden: RegExp, prefix = ''): Map<string, string> {
  const clean = (name: string) => prefix + name.replace(forbidden, '_');
  const uses = new Map<string, number>();
  for (const name of new Set(names)) uses.set(clean(name), (uses.get(clean(name)) ?? 0) + 1);

  const rename = (name: string) => {
    const cleaned = clean(name);
    const isFree = cleaned === prefix + name || uses.get(cleaned) === 1;
    if (isFree && name && cleaned.length <= LONGEST) return cleaned;
    const hash = createHash('sha256').update(name).digest('hex').slice(0, HASH_LENGTH);
    return `${cleaned.slice(0, LONGEST - HASH_LENGTH - 1)}_${hash}`;
  };
  return new Map(names.map((name) => [name, rename(name)]));
}
