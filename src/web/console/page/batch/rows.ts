import type { BatchProgress, RowResult } from '../../../../client/index.js';
import { readLines } from '../api.js';

export interface Batch extends BatchProgress {
  url?: string;
  startedAt: string;
  endedAt?: string;
  table?: { columns: string[] };
}

export type Row = RowResult & { endedAt?: string };

export async function readRows(response: Response): Promise<Row[]> {
  const rows: Row[] = [];
  for await (const line of readLines(response)) rows.push(JSON.parse(line) as Row);
  return rows;
}
