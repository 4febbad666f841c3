export type Labels = Record<string, string>;

const MAX_LABELS = 20;

export const isLabelName = (name: string): boolean => /^[\w.-]{1,64}$/.test(name);

export function labelsProblem(labels: unknown): string | undefined {
  if (labels === undefined) return undefined;
  const entries = typeof labels === 'object' && labels && !Array.isArray(labels) ? Object.entries(labels) : undefined;
  if (!entries || entries.length > MAX_LABELS) return `labels are an object of at most ${MAX_LABELS} strings`;
  const isValid = ([key, value]: [string, unknown]) =>
    isLabelName(key) && typeof value === 'string' && /^\P{C}{1,200}$/u.test(value);
  const [bad] = entries.find((entry) => !isValid(entry)) ?? [];
  if (bad === undefined) return undefined;
  return `the label ${JSON.stringify(bad)} needs a name of 1 to 64 letters, digits, "_", "." or "-", and a value of 1 to 200 printable characters`;
}

export const hasLabels = (labels: Labels | undefined, wanted: Labels = {}): boolean =>
  Object.entries(wanted).every(([key, value]) => labels?.[key] === value);

/**
 * What the server's index holds of labels. It is never encrypted, so it gets only 16 bits of a hash of each: enough to
 * narrow a search, and too few to tell a value. The hash is FNV-1a, and part of the stored format.
 */
export function hashLabels(labels: Labels = {}): string[] {
  return Object.entries(labels).map(([key, value]) => {
    let hash = 0x811c9dc5;
    for (const char of `${key}=${value}`) hash = Math.imul(hash ^ (char.codePointAt(0) ?? 0), 0x01000193);
    return `h${((hash >>> 16) ^ (hash & 0xffff)).toString(16)}`;
  });
}
