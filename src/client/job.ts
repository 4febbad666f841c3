import { checkOptions, type BatchOptions } from '../batch/launch.js';
import { MAX_ROWS } from '../batch/protocol.js';
import { UsageError } from '../common/errors.js';
import type { Prompt } from '../log/content.js';
import type { Rows } from '../table/index.js';
import { type Link, readUserPrompt } from './link.js';

/** A run or a batch, with paths in place of its files. */
export interface Job extends Pick<BatchOptions, 'budget' | 'context' | 'labels' | 'concurrency'> {
  agent?: string;
  /** With `each`, a template over the columns. */
  prompt?: string;
  attach?: string[];
  /** A table, a folder or a file of lines, which makes the job a batch. */
  each?: string;
  key?: string;
}

/** Reads the job's files as they are now. Their parsers load only here, so that a client starts quickly. */
export async function readJob({ prompt, attach = [], each, key }: Job): Promise<{ prompt: Prompt } | Rows> {
  if (each !== undefined) {
    return (await import('../table/index.js')).openRows(each, { template: prompt, key, maxRows: MAX_ROWS });
  }
  if (attach.length === 0) return { prompt: prompt ?? '' };
  const { readAttachment } = await import('../table/attach.js');
  return { prompt: [...(await Promise.all(attach.map(readAttachment))), prompt ?? ''] };
}

/** Refuses what a start would refuse now, and stores nothing. */
export async function checkJob(link: Link, id: string, job: Job): Promise<void> {
  const { each, key, concurrency, attach } = job;
  if (each === undefined && (key ?? concurrency) !== undefined) {
    throw new UsageError('A key and a concurrency are for a batch. Add --each FILE, or leave them out.');
  }
  if (each !== undefined && attach?.length) throw new UsageError('A batch takes no attachment. Give --each a folder.');
  const input = await readJob(job);
  if ('prompt' in input) await readUserPrompt(link, 'prompt', input.prompt);
  checkOptions({ ...job, id, table: 'table' in input ? input.table : undefined });
}
