/** Tells a header from a row of data, by comparing each cell with those under it. */

interface Row {
  cells: string[];
}

/** The first that fits counts. Years have a kind of their own, because they often name columns of numbers. */
const KINDS = Object.entries({
  year: /^(19|20)\d\d$/,
  date: /^(\d{4}[-/.]\d\d?\b|\d\d?[-/.]\d\d?[-/.]\d\d|\d\d?[- ]\p{L}{3,9}[- ]\d\d|\p{L}{3,9} \d\d?, \d{4}|\d\d?:\d\d)/u,
  number: /^[-+−(\p{Sc} ]*\d[\d.,' \u00a0-]*(e[-+]?\d+)?[%)\p{Sc}]?$/iu,
  hash: /^[\da-f-]{32,40}$/i,
  missing: /^(n\/?a|null|none|nan|-+|\?|tbd|unknown|#N\/A)$/i,
  email: /^[^\s@]+@[^\s@]+$/,
  url: /^https?:\/\//,
  boolean: /^(true|false)$/i,
  sentence: /^\S+ \S+ .*\p{L}{4}[.!]$/su,
});

const ID = /^([\p{L}\d]{1,10}[-_#](?=\d)|\p{L}{1,4}(?=\d{3}))\d+$/u;

/** Nothing for plain words. The kind of an id such as `T-17` is its prefix. */
const findKind = (cell: string) => KINDS.find(([, form]) => form.test(cell.trim()))?.[0] ?? ID.exec(cell.trim())?.[1];

/** Counts the columns of one kind in which the row's cell is of that kind too, and those in which it is words. */
function compare({ cells }: Row, below: Row[]): { alike: number; unlike: number } {
  const votes = { alike: 0, unlike: 0 };
  for (const [index, cell] of cells.entries()) {
    if (!cell.trim()) continue;
    const kinds = below.flatMap((row) => (row.cells[index]?.trim() ? [findKind(row.cells[index])] : []));
    const isUsual = (kind?: string) => !!kind && kinds.filter((each) => each === kind).length * 2 > kinds.length;
    const own = findKind(cell);
    if (isUsual(own)) votes.alike++;
    else if (!own && kinds.some((kind) => kind !== 'sentence' && isUsual(kind))) votes.unlike++;
  }
  return votes;
}

/** Words alone, with numbers, dates or the like under some of them. */
export const isHeading = (row: Row, below: Row[]): boolean =>
  !row.cells.some((cell) => findKind(cell)) && compare(row, below).unlike > 0;

export function looksLikeData(row: Row, below: Row[]): boolean {
  const { alike, unlike } = compare(row, below);
  return alike > 0 && alike >= unlike;
}

/** Its cells fit their columns without exception. */
export function isData(row: Row, below: Row[]): boolean {
  const { alike, unlike } = compare(row, below);
  return alike > 0 && unlike === 0;
}
