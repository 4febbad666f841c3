/** A CR alone ends lines only in a file that has no LF. Elsewhere it is part of a line. */
export const lineEndPattern = (text: string): RegExp => (text.includes('\n') ? /(?<!\r)\r*\n/g : /\r\n?|\n/g);

/** Gives `text` the line ends of `old`. Where those are mixed, each line that stays keeps its own. */
export function keepLineEnds(text: string, old: string): string {
  const lineEnd = lineEndPattern(old);
  const ends = old.match(lineEnd);
  if (!ends) return text;
  const [before, after] = [old.split(lineEnd), text.split(lineEnd)];

  // Equal lines, such as empty ones, are paired from the bottom up to the last change, and from the top above it.
  let unchanged = 0;
  while (unchanged < after.length && before.at(-1 - unchanged) === after.at(-1 - unchanged)) unchanged++;
  const places = new Map<string, number[]>();
  for (const [place, line] of [...before.slice(0, before.length - unchanged).entries()].reverse()) {
    if (!places.get(line)?.push(place)) places.set(line, [place]);
  }

  let place = -1;
  const ended = after.slice(0, -1).map((line, index) => {
    const fromBottom = after.length - index;
    place = fromBottom <= unchanged ? before.length - fromBottom : (places.get(line)?.pop() ?? place + 1);
    return line + (ends[place] ?? ends.at(-1));
  });
  return ended.join('') + after.at(-1);
}
