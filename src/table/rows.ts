import type { Reading, Table } from '../jobs/batch.js';
import { UsageError } from '../common/errors.js';
import type { Labels } from '../log/labels.js';
import type { Attachment } from './attach.js';

export interface Row {
  key?: string;
  prompt: string;
  /** It goes before the prompt. */
  attachment?: Attachment;
  context?: unknown;
  labels?: Labels;
  /** The cells of the `withheld` columns, in their order. */
  withheld?: unknown[];
}

export interface Rows {
  table?: Table;
  count: number;
  rows: AsyncIterable<Row>;
  /** What the user should know about how the file was read. */
  notes?: string[];
}

export interface RowOptions extends Reading {
  template?: string;
  key?: string;
  sheet?: string;
  /** Their values are templates over the row. */
  labels?: Labels;
  /** Columns that stay out of the prompt and the context. */
  withheld?: string[];
  maxRows: number;
  /** Asked only about a file that leaves a doubt. A batch must read it as it did before, or its rows would change. */
  findEarlier?: () => Promise<EarlierLaunch | undefined>;
}

export interface EarlierLaunch {
  table?: Table;
  firstPrompt?: string;
}

/** A row's values by column. */
export type Cells = Record<string, unknown>;

/** A table in a file. Without `columns`, each row names its own. */
export interface Source extends Pick<Table, 'delimiter' | 'headings' | 'reading'> {
  columns?: string[];
  /** What `line` counts. */
  unit: 'Line' | 'Row' | 'Item';
  /** It may grow while the rows are read. */
  notes?: string[];
  /** Ends a refusal that another sheet may mend. */
  howToChoose?: string;
  read(): AsyncIterable<{ line: number; cells: Cells }>;
}

export const tooMany = (name: string, limit: number, what: string): UsageError =>
  new UsageError(`${name} has over ${limit.toLocaleString('en')} ${what}, the limit of a batch. Split it.`);

export async function findEarlierReading({ findEarlier }: RowOptions): Promise<Reading> {
  const table = (await findEarlier?.())?.table;
  return table ? (table.reading ?? { header: true, quotes: 'double' }) : {};
}
