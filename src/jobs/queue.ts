/** The rows of a batch that have no run yet. A page's rows are read only when their turn is near. */
import { type BatchInput, type Carried, countItems, type NumberedPage, type Row } from './batch.js';

export class Queue {
  rows: Row[];
  #unread: number[];
  readonly #pages: NumberedPage[];

  constructor(input: BatchInput) {
    const { items = [], first, carried } = input;
    this.#pages = listPages(input);
    this.rows = carried?.queue ?? items.slice(0, first).map(({ id }) => ({ id }));
    this.#unread = carried?.unread ?? this.#pages.map(({ number }) => number);
  }

  get unreadPages(): NumberedPage[] {
    return this.#unread.flatMap((number) => this.#pages[number] ?? []);
  }

  get length(): number {
    return this.rows.length + countItems({ pages: this.unreadPages });
  }

  /** `unread` are those of the `asked` pages that turned out to have no run, and so were left for later. */
  add(rows: Row[], asked: NumberedPage[], unread: number[]): void {
    this.#unread = [...unread, ...this.#unread.slice(asked.length)];
    this.rows = this.rows.concat(rows);
  }

  /** False if it has no such row. */
  remove(id: string): boolean {
    const index = this.rows.findIndex((row) => row.id === id);
    if (index >= 0) this.rows.splice(index, 1);
    return index >= 0;
  }

  save(): Pick<Carried, 'queue' | 'unread'> {
    return { queue: this.rows, unread: this.#unread };
  }
}

/** In a pilot, the counts stop at its last row. */
export function listPages({ pages = [], first = Infinity }: BatchInput): NumberedPage[] {
  let left = first;
  return pages.flatMap(({ claim, count }, number) => {
    const page = { claim, number, count: Math.min(count, left) };
    left -= page.count;
    return page.count > 0 ? page : [];
  });
}
