export const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** An integer that a number would round, such as a 64-bit id, becomes a string of its digits. */
export function parseExactly(json: string): unknown {
  const wouldRound = (token: string) => /^-?\d{16,}$/.test(token) && String(Number(token)) !== token;
  const quote = (token: string) => (wouldRound(token) ? `"${token}"` : token);
  return JSON.parse(/\d{16}/.test(json) ? json.replace(STRING_OR_NUMBER, quote) : json);
}

/** Returns `undefined` for text that is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Whether objects and arrays nest more than `depth` deep. */
export function isDeeperThan(depth: number, value: unknown): boolean {
  if (typeof value !== 'object' || !value) return false;
  return depth === 0 || Object.values(value).some((inner) => isDeeperThan(depth - 1, inner));
}

/** Every string, number and boolean in a JSON value, as text. */
export function listValues(value: unknown): string[] {
  if (typeof value === 'object') return Object.values(value ?? {}).flatMap(listValues);
  return typeof value === 'string' ? [value] : [JSON.stringify(value) ?? ''];
}
