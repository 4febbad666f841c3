import type { Table } from '../batch/protocol.js';
import { UsageError } from '../common/errors.js';
import type { Attachment } from './attach.js';

export interface Row {
  key?: string;
  prompt: string;
  /** It goes before the prompt. */
  attachment?: Attachment;
  context?: unknown;
}

export interface Rows {
  table?: Table;
  count: number;
  rows: AsyncIterable<Row>;
}

export interface RowOptions {
  template?: string;
  key?: string;
  maxRows: number;
}

/** A row's values by column. */
export type Cells = Record<string, unknown>;

/** A table in a file. Without `columns`, each row names its own. */
export interface Source {
  columns?: string[];
  delimiter?: string;
  read(): AsyncIterable<{ line: number; cells: Cells }>;
}

export const tooMany = (name: string, limit: number, what: string): UsageError =>
  new UsageError(`${name} has over ${limit.toLocaleString('en')} ${what}, the limit of a batch. Split it.`);
