/** What a batch's rows have changed in their workspaces. */
import { createHash } from 'node:crypto';
import { pMapIterable } from 'p-map';
import type { Branch } from '../../agent/workspace.js';
import { errorMessage } from '../../common/errors.js';
import type { StoredBatch } from '../../history/batch/stored.js';
import { RunReader } from '../../history/reader.js';
import { keyOf } from '../../jobs/batch.js';
import type { RunStatus } from '../../log/report.js';
import { branchChanges, readChanges } from '../changes.js';
import type { Link } from '../link.js';
import { surveyRows } from './results.js';

export interface RowChanges {
  id: string;
  key: string;
  status: RunStatus;
  /** The folder that its workspace is a copy of. */
  from: string;
  /** How many files its patch has. */
  files: number;
  branch?: Branch;
  /** Why its changes could not be read, or made a branch. */
  error?: string;
}

/** Where several rows have one repository, each one's branch is `NAME/KEY`. */
export async function* readRowChanges(link: Link, batch: StoredBatch, branch?: string): AsyncGenerator<RowChanges> {
  const rows = [];
  for await (const page of surveyRows(link.temporal, batch)) {
    const started = page.flatMap(({ item, run }) => (run ? { item, status: run.status } : []));
    const read = pMapIterable(started, async (row) => ({ ...row, files: await readFiles(link, row.item.id) }), {
      concurrency: 8,
    });
    for await (const { files, ...row } of read) if (files) rows.push({ ...row, files, top: findTop(files) });
  }
  const sharers = new Map<string, number>();
  for (const { top } of rows) sharers.set(top, (sharers.get(top) ?? 0) + 1);

  for (const { item, status, files, top } of rows.filter((row) => row.files.snapshot !== row.files.base)) {
    const [reader, key] = [new RunReader(link.temporal, item.id), keyOf(batch.id, item)];
    const row: RowChanges = { id: item.id, key, status, from: files.source, files: 0 };
    try {
      row.files = (await readChanges(link, reader)).toString('latin1').match(/^diff --git /gm)?.length ?? 0;
      const name = sharers.get(top) === 1 ? branch : branch && `${branch}/${toRefName(key)}`;
      if (name !== undefined && row.files > 0) row.branch = await branchChanges(link, reader, name);
    } catch (error) {
      row.error = errorMessage(error);
    }
    if (row.files > 0 || row.error) yield row;
  }
}

async function readFiles({ temporal }: Link, id: string) {
  const reader = new RunReader(temporal, id);
  return (await reader.state(await reader.snapshot())).files;
}

const findTop = ({ source, prefix }: { source: string; prefix: string }) =>
  source.slice(0, source.length - prefix.length);

/** A key may hold anything. The hash keeps two apart that differ only in what git refuses. */
function toRefName(key: string): string {
  if (/^\w[\w-]{0,80}$/.test(key)) return key;
  const words = key.match(/\w+/g)?.join('-').slice(-60) ?? '';
  return `${words}_${createHash('sha256').update(key).digest('hex').slice(0, 6)}`;
}
