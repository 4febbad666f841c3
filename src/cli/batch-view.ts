import type { BatchHandle, BatchProgress, RunReport } from '../client/index.js';
import { brief } from '../common/text.js';
import { dollars } from '../log/prices.js';
import { detach, leaveOnInterrupt } from './detach.js';
import type { FollowOptions } from './follow.js';
import type { CommonOptions } from './options.js';
import { indent, note, print, printJson } from './output.js';
import { waitOutOutages } from './service-watch.js';
import { command, count, describeError, howToGoOn, noteUnreadable } from './words.js';

const PROGRESS_EVERY_MS = 3000;

export const describeCounts = (counts: BatchProgress['counts']): string =>
  Object.entries(counts)
    .flatMap(([status, runs]) => (runs > 0 ? [`${runs.toLocaleString('en')} ${status}`] : []))
    .join(', ');

const describeProgress = ({ counts, usd, limit }: BatchProgress) =>
  `${describeCounts(counts)}; ${dollars(usd)} of ${dollars(limit)}`;

const isOpen = ({ status }: BatchProgress) => status === 'running' || status === 'waiting';

const needsResume = (progress: BatchProgress) =>
  !isOpen(progress) && (progress.status !== 'completed' || progress.counts.failed + progress.counts.cancelled > 0);

/** Describes a batch's status, and what to do next. */
export function describeBatch(progress: BatchProgress): string {
  const { id, status, counts, error } = progress;
  return [
    `${id}: ${status}; ${describeProgress(progress)}`,
    error && describeError(error),
    counts.waiting > 0 && `To see what waits for a person: ${command('approvals', '--batch', id)}`,
    counts.failed > 0 && `To see what failed: ${command('list', '--batch', id, '--status', 'failed')}`,
    needsResume(progress) && howToGoOn(id, error),
  ]
    .filter(Boolean)
    .join('\n');
}

/** Shows a batch's progress until it ends, and then prints its results. */
export async function followBatch(batch: BatchHandle, options: Omit<FollowOptions, 'chat'>): Promise<void> {
  const followCommand = command('show', batch.id, '--follow');
  if (options.detach) return detach(batch, followCommand, options);
  waitOutOutages();
  using _interrupt = leaveOnInterrupt(followCommand);
  let shown = { at: -Infinity, status: 'running' };
  for await (const progress of batch.watch()) {
    const isDue = performance.now() - shown.at > PROGRESS_EVERY_MS;
    if (!isOpen(progress) || (!isDue && progress.status === shown.status)) continue;
    note(progress.status === 'waiting' ? describeBatch(progress) : describeProgress(progress));
    shown = { at: performance.now(), status: progress.status };
  }
  await printResults(batch, options);
  const progress = await batch.progress();
  note(describeBatch(progress));
  if (needsResume(progress) && !options.readOnly) process.exitCode = 1;
}

/** Prints the results in the order of the prompts. */
export async function printResults(batch: BatchHandle, { json }: CommonOptions): Promise<void> {
  let unstarted = 0;
  for await (const { id, prompt, report, unreadable } of batch.reports()) {
    if (unreadable) noteUnreadable(id, unreadable);
    else if (!report) unstarted++;
    else if (json) printJson({ prompt, ...report });
    else print(describeResult(prompt, report));
  }
  if (unstarted > 0) note(`${count(unstarted, 'run')} did not start yet.`);
}

function describeResult(prompt: string, { id, status, text, error }: RunReport): string {
  const result = error ? describeError(error) : status === 'completed' && text;
  return [`${id} ${status}: ${brief(prompt, 100)}`, ...(result ? [indent(result)] : [])].join('\n');
}
