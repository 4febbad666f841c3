/** A cell that is merged down several rows is shown beside each of them, but stored only in the first. */
import { type Archive, MAX_SHEET_BYTES } from './archive.js';
import { parseReference } from './reference.js';

const MERGE = /<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+):([A-Z]+\d+)["']/g;
const MAX_TAG_CHARS = 100;

export interface Merge {
  column: number;
  top: number;
  bottom: number;
}

/** They are listed after the rows. A search finds them in a tenth of the time that parsing would take. */
export async function findMerges(archive: Archive, part: string): Promise<Merge[]> {
  const merges: Merge[] = [];
  let rest = '';
  for await (const piece of archive.read(part, MAX_SHEET_BYTES)) {
    const text = rest + piece;
    for (const { 0: tag, 1: from = '', 2: to = '', index } of text.includes('mergeCell') ? text.matchAll(MERGE) : []) {
      const [{ column, line: top }, { line: bottom }] = [
        parseReference(archive.path, from),
        parseReference(archive.path, to),
      ];
      if (bottom > top && index + tag.length > rest.length) merges.push({ column, top, bottom });
    }
    rest = text.slice(-MAX_TAG_CHARS);
  }
  return merges.sort((a, b) => a.top - b.top);
}

export class Merges {
  #next = 0;
  /** By column. */
  readonly #open = new Map<number, { bottom: number; text?: string }>();

  constructor(private readonly all: Merge[]) {}

  /** Takes the rows in their order. */
  fill(line: number, cells: Map<number, string>): void {
    for (let merge; (merge = this.all[this.#next]) && merge.top <= line; this.#next++) {
      this.#open.set(merge.column, { ...merge, text: merge.top === line ? cells.get(merge.column) : undefined });
    }
    for (const [column, { bottom, text }] of this.#open) {
      if (bottom < line) this.#open.delete(column);
      else if (text) cells.set(column, text);
    }
  }
}
