import { type Census, takeCensus } from './census.js';
import { addRun, project, type Sample } from './projection.js';
import {
  type BatchInput,
  type BatchMemo,
  type BatchRunStatus,
  type Carried,
  countItems,
  type Page,
  type PagesRead,
  type Row,
  RUN_STATUSES,
  type RunUpdate,
} from './protocol.js';

/**
 * What a batch knows of its runs. One with pages learns of a page's rows when their turn is near, and forgets a run
 * that has completed, so it stays small however many there are.
 */
export class Rows {
  #unread: number[];
  #forgotten: number;
  #spentElsewhere: number;
  #sample: Sample | undefined;
  #census: Census | undefined;
  readonly #input: BatchInput;
  /** In a pilot, the counts stop at its last row. */
  readonly #pages: (Page & { number: number })[];
  readonly #rows: Map<string, Row>;

  constructor(input: BatchInput) {
    const { items = [], pages = [], first = Infinity, carried } = (this.#input = input);
    let left = first;
    this.#pages = pages.flatMap(({ claim, count }, number) => {
      const page = { claim, number, count: Math.min(count, left) };
      left -= page.count;
      return page.count > 0 ? page : [];
    });
    const members = carried?.members ?? items.slice(0, first).map(() => ({ status: 'queued', usd: 0 }) as const);
    const rows = members.map((run, index): Row => ({ id: items[index]?.id ?? '', ...run }));
    this.#rows = new Map(rows.map((row) => [row.id, row]));
    this.#unread = carried?.unread ?? this.#pages.map(({ number }) => number);
    this.#forgotten = carried?.forgotten ?? 0;
    this.#spentElsewhere = carried?.spentElsewhere ?? 0;
    this.#sample = carried?.sample ?? input.sample;
  }

  get unreadPages(): (Page & { number: number })[] {
    return this.#unread.flatMap((number) => this.#pages[number] ?? []);
  }

  get readPages(): Page[] {
    return this.#pages.filter(({ number }) => !this.#unread.includes(number));
  }

  /** Takes in what was read of the first `count` of the unread pages. */
  add({ rows, unread, completed }: PagesRead, count: number): void {
    this.#unread = [...unread, ...this.#unread.slice(count)];
    for (const row of rows) this.#rows.set(row.id, row);
    this.#forgotten += completed.count;
    this.#spentElsewhere += completed.usd;
    this.#census = undefined;
  }

  /** False if the batch has no such run. */
  update({ id, status, usd, reserveUsd, isTrial }: RunUpdate): boolean {
    const row = this.#rows.get(id) ?? (status === 'asking' ? this.#remember(id, usd) : undefined);
    if (!row || !RUN_STATUSES.includes(status)) return false;
    const ms = (row.ms ?? 0) + (row.since === undefined ? 0 : Date.now() - row.since);
    const wasAtWork = row.since !== undefined || row.status === 'batched';
    if (status === 'completed' && wasAtWork) this.#sample = addRun(this.#sample, { usd, ms });
    const held = reserveUsd !== undefined && { allowed: usd + reserveUsd, isTrial };
    this.#rows.set(id, { id, page: row.page, trial: row.trial, status, usd: Math.max(usd, row.usd), ms, ...held });
    this.#census = undefined;
    return true;
  }

  change(row: Row, fields: Partial<Row>): void {
    Object.assign(row, fields);
    this.#census = undefined;
  }

  /** A completed run that gets a message asks before it spends, so its cost is still the one that was forgotten. */
  #remember(id: string, usd: number): Row | undefined {
    if (this.#forgotten === 0) return undefined;
    this.#forgotten--;
    this.#spentElsewhere -= usd;
    return { id, status: 'completed', usd };
  }

  /** An earlier launch may have spent more than these rows show, on rows that this one lacks. */
  countSpentBefore(usd: number): void {
    this.#spentElsewhere += Math.max(0, usd - this.census.usd);
    this.#census = undefined;
  }

  /** It is taken once after a change. With 10,000 open runs, a pass for each question would make a replay time out. */
  get census(): Census {
    return (this.#census ??= takeCensus(this.#rows.values(), this.#spentElsewhere));
  }

  /** In the order of the rows. */
  with(...statuses: BatchRunStatus[]): Row[] {
    return [...this.#rows.values()].filter(({ status }) => statuses.includes(status));
  }

  get counts(): BatchMemo['counts'] {
    const { queued, running, asking, batched, waiting, completed, failed, cancelled } = this.census.groups;
    return {
      queued: countItems({ pages: this.unreadPages }) + queued.length,
      running: running.length + asking.length + batched.length,
      waiting: waiting.length,
      completed: this.#forgotten + completed.length,
      failed: failed.length,
      cancelled: cancelled.length,
    };
  }

  progress(): Pick<BatchMemo, 'counts' | 'usd' | 'later' | 'sample' | 'projection'> {
    const { first = Infinity, concurrency } = this.#input;
    const [counts, sample, { usd, endedUsd }] = [this.counts, this.#sample, this.census];
    const later = Math.max(0, countItems(this.#input) - first);
    const unhindered = later + counts.queued + counts.running;
    const unfinished = unhindered + counts.waiting;
    const outlook = { unfinished, unhindered, endedUsd, usd, concurrency };
    const projection = sample && unfinished > 0 ? project(sample, outlook) : undefined;
    return { counts, usd, later: later || undefined, sample, projection };
  }

  snapshot(): Omit<Carried, 'sealed'> {
    const forgotten = new Set(this.#input.pages ? this.with('completed') : []);
    return {
      members: [...this.#rows.values()].filter((row) => !forgotten.has(row)),
      unread: this.#unread,
      forgotten: this.#forgotten + forgotten.size,
      spentElsewhere: [...forgotten].reduce((sum, { usd }) => sum + usd, this.#spentElsewhere),
      sample: this.#sample,
    };
  }
}
