import { checkBatch, type BatchOptions } from './batch/launch.js';
import { MAX_ROWS, type Reading } from '../jobs/batch.js';
import { UsageError } from '../common/errors.js';
import { isFixedTime } from '../common/time.js';
import type { Prompt } from '../log/content.js';
import type { Rows } from '../table/index.js';
import { splitLabels } from '../table/labels.js';
import type { RowOptions } from '../table/rows.js';
import { type Link, readUserPrompt } from './link.js';

const BATCH_ONLY = ['concurrency', 'key', 'first', 'sheet', 'header', 'quotes'] as const;

/** A run or a batch, with paths in place of its files. */
export interface Job extends Reading, Pick<BatchOptions, 'budget' | 'context' | 'labels' | 'concurrency' | 'model'> {
  agent?: string;
  /** A time of day or a duration, which counts from the time that each start was due. */
  deadline?: string;
  /** With `each`, a template over the columns. */
  prompt?: string;
  attach?: string[];
  /** A table, a folder or a file of lines, which makes the job a batch. */
  each?: string;
  key?: string;
  /** Of a workbook. Default: the first that is not hidden. */
  sheet?: string;
}

/** What `start` or `startBatch` takes of a job. The rest says where its prompts come from. */
export function toStartOptions({ context, labels, budget, deadline, concurrency, model, each }: Job) {
  return {
    context,
    labels: each === undefined ? labels : splitLabels(labels).ofBatch,
    budget,
    deadline,
    concurrency,
    model,
  };
}

/** Refuses options that belong to the other kind of job. */
export function checkKind(job: Job & Pick<BatchOptions, 'first'>): void {
  const misplaced = BATCH_ONLY.find((name) => job.each === undefined && job[name] !== undefined);
  const flag = misplaced === 'header' && !job.header ? 'no-header' : misplaced;
  if (flag) throw new UsageError(`--${flag} is for a batch. Add --each FILE, or leave it out.`);
  if (job.each !== undefined && job.attach?.length) {
    throw new UsageError('A batch takes no attachment. Give --each a folder.');
  }
}

/** Reads the job's files as they are now. Their parsers load only then, so that a client starts quickly. */
export async function readJob(job: Job): Promise<{ prompt: Prompt } | Rows> {
  if (job.each !== undefined) return readRows(job.each, job);
  return { prompt: (await readAttachments(job.attach))(job.prompt ?? '') };
}

export async function readRows(
  each: string,
  job: Job,
  more?: Pick<RowOptions, 'findEarlier' | 'withheld'>,
): Promise<Rows> {
  const { prompt: template, key, sheet, header, quotes } = job;
  const labels = splitLabels(job.labels).ofRows;
  const { openRows } = await import('../table/index.js');
  return openRows(each, { template, key, sheet, header, quotes, labels, ...more, maxRows: MAX_ROWS });
}

/** Files go before the text, where the model reads them best. */
export async function readAttachments(files: string[] = []): Promise<(text: string) => Prompt> {
  if (files.length === 0) return (text) => text;
  const blocks = await Promise.all(files.map((await import('../table/attach.js')).readAttachment));
  return (text) => [...blocks, text];
}

/** Refuses what a start would refuse now, and stores nothing. Gives the notes on how its table is read. */
export async function checkJob(link: Link, id: string, job: Job): Promise<string[]> {
  checkKind(job);
  if (isFixedTime(job.deadline)) {
    throw new UsageError(
      "A schedule's deadline counts from each start. Give a time of day (07:00) or a duration (8h).",
    );
  }
  const input = await readJob(job);
  if ('prompt' in input) await readUserPrompt(link, 'prompt', input.prompt);
  checkBatch({ ...job, id, table: 'table' in input ? input.table : undefined });
  return 'prompt' in input ? [] : (input.notes ?? []);
}
