// A string is made of UTF-16 units, and an emoji takes two of them. Half of such a pair is not
// valid text: the API refuses it, and a terminal shows a replacement character.

/** The start of `text`, at most `length` units long, and never ending in half a character. */
export function head(text: string, length: number): string {
  const end = Math.max(length, 0);
  return text.slice(0, splitsCharacter(text, end) ? end - 1 : end);
}

/** The end of `text`, at most `length` units long, and never starting with half a character. */
export function tail(text: string, length: number): string {
  const start = Math.max(text.length - length, 0);
  return text.slice(splitsCharacter(text, start) ? start + 1 : start);
}

function splitsCharacter(text: string, index: number): boolean {
  return (text.codePointAt(index - 1) ?? 0) > 0xffff;
}

/** The first `length` characters on one line. */
export function brief(text: string, length: number): string {
  const line = head(text, length * 4)
    .replace(/\s+/g, ' ')
    .trim();
  return (line.length > length || text.length > length * 4 ? `${head(line, length - 1)}…` : line).toWellFormed();
}

export const count = (n: number, noun: string): string => `${n.toLocaleString('en')} ${noun}${n === 1 ? '' : 's'}`;

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 100_000) return `${(ms / 1000).toFixed(1)} s`;
  if (ms < 6_000_000) return `${Math.round(ms / 60_000)} min`;
  return ms < 172_800_000 ? `${Math.round(ms / 3_600_000)} h` : `${Math.round(ms / 86_400_000)} days`;
}

export const iso = (ms: number): string => new Date(ms).toISOString();
