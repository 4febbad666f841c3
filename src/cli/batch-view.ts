import { describeEstimate, describeOutlook, describeProgress } from '../jobs/words.js';
import type { BatchHandle, BatchProgress, RowResult, Triage } from '../client/index.js';
import { brief, count, duration } from '../common/text.js';
import { describeCause } from '../log/models.js';
import { dollars } from '../log/prices.js';
import { detach, leaveOnInterrupt } from './detach.js';
import type { FollowOptions } from './follow.js';
import type { CommonOptions } from './options.js';
import { indent, note, print, printFile, printJson } from './output.js';
import { waitOutOutages } from './service-watch.js';
import { command, describeDeadline, describeError, describeInterrupted, howToGoOn, noteUnreadable } from './words.js';

const PROGRESS_EVERY_MS = 3000;
const MAX_GROUPS = 10;
const MAX_ON_SCREEN = 100;

interface ResultOptions extends CommonOptions {
  csv?: boolean;
}

const isOpen = ({ status }: BatchProgress) => status === 'running' || status === 'waiting';

/** A batch that is launched again counts every row as queued until it has looked at its runs. */
const isUncounted = ({ counts, usd }: BatchProgress) =>
  usd > 0 && Object.entries(counts).every(([status, runs]) => status === 'queued' || runs === 0);

const needsResume = (progress: BatchProgress) =>
  !isOpen(progress) && (progress.status !== 'completed' || progress.counts.failed + progress.counts.cancelled > 0);

/** Describes a batch's status, and what to do next. */
export function describeBatch(progress: BatchProgress, triage?: Triage): string {
  const { id, status, counts, error, interrupted } = progress;
  return [
    `${id}: ${status}; ${isOpen(progress) ? describeOutlook(progress) : describeProgress(progress)}`,
    progress.savedUsd && `Message batches have saved ${dollars(progress.savedUsd)}.`,
    describeDeadline(progress),
    ...(progress.notices ?? []),
    error && describeError(error),
    interrupted &&
      `In ${count(interrupted, 'run')}, a call was interrupted and its outcome is unknown. The column "error" names them: ${command('show', id, '--csv')}`,
    ...describeRest(progress),
    triage && describeTriage(triage),
    counts.waiting > 0 && `To see what waits for a person: ${command('approvals', '--batch', id)}`,
    counts.failed > 0 &&
      `To see what failed: ${triage ? command('list', '--batch', id, '--status', 'failed') : command('show', id)}`,
    needsResume(progress) && howToGoOn(id, error),
  ]
    .filter(Boolean)
    .join('\n');
}

function describeRest(progress: BatchProgress): (string | false)[] {
  const { id, later = 0, projection, limit, counts } = progress;
  const isOver = !!projection && projection.usd.expected > limit;
  const rows = Object.values(counts).reduce((sum, runs) => sum + runs, later);
  const isShown = projection && (later > 0 || !isOpen(progress));
  return [
    !!isShown &&
      `All ${count(rows, 'row')} would cost ${describeEstimate(projection.usd, dollars)}, and the rest would take ${describeEstimate(projection.msLeft, duration)}.`,
    isOver && `It is likely to reach its budget of ${dollars(limit)} before its last row. Raise that with --max-usd.`,
    later > 0 &&
      `This is a pilot. To run the other ${count(later, 'row')}, launch it again without --first, with --id ${id}.`,
  ];
}

function describeTriage({ failures, toolErrors, switches, costs, onlyEnded }: Triage): string {
  const figure = (n: number | string) => n.toLocaleString('en').padStart(9);
  const sections = {
    Failures: failures.map(
      ({ count, type, message, example }) => `${figure(count)}  ${type}: ${brief(message, 200)} (as in ${example})`,
    ),
    'Errors of tools': toolErrors.map(
      ({ count: errors, tool, runs, completed, example }) =>
        `${figure(errors)}  ${tool}, in ${count(runs, 'run')} of which ${completed.toLocaleString('en')} completed (as in ${example})`,
    ),
    'Runs that went to another model': switches.map(
      ({ runs, model, cause, example }) =>
        `${figure(runs)}  ${model}, because ${describeCause(cause)} (as in ${example})`,
    ),
    Cost: costs.map(({ usd, agent, model }) => `${figure(dollars(usd))}  ${agent} on ${model}`),
  };
  const parts = Object.entries(sections).flatMap(([heading, lines]) => {
    const more = lines.length > MAX_GROUPS ? [`${figure('')}  and ${lines.length - MAX_GROUPS} more: see --json`] : [];
    return lines.length > 0
      ? [`\n${heading}${onlyEnded ? ', in the runs that have ended' : ''}:`, ...lines.slice(0, MAX_GROUPS), ...more]
      : [];
  });
  return parts.length > 0 ? `${parts.join('\n')}\n` : '';
}

export const howToRead = (id: string): string => `To read the results: ${command('show', id, '--csv')}, or --all`;

/** Shows a batch's progress until it ends, and then prints its results. */
export async function followBatch(
  batch: BatchHandle,
  options: Omit<FollowOptions, 'chat'> & ResultOptions,
): Promise<void> {
  const followCommand = command('show', batch.id, '--follow');
  if (options.detach) {
    for (const notice of (await batch.progress()).notices ?? []) note(notice);
    return detach(batch, followCommand, options);
  }
  waitOutOutages();
  using _interrupt = leaveOnInterrupt(followCommand);
  let shown = { at: -Infinity, status: 'running' };
  for await (const progress of batch.watch()) {
    const isDue = performance.now() - shown.at > PROGRESS_EVERY_MS;
    if (!isOpen(progress) || isUncounted(progress) || (!isDue && progress.status === shown.status)) continue;
    note(progress.status === 'waiting' ? describeBatch(progress) : describeOutlook(progress));
    shown = { at: performance.now(), status: progress.status };
  }
  const progress = await batch.progress();
  const wouldFlood = process.stdout.isTTY && !options.json && !options.csv && progress.counts.completed > MAX_ON_SCREEN;
  if (!wouldFlood) await printResults(batch, options);
  note(describeBatch(progress));
  if (wouldFlood) note(howToRead(batch.id));
  if (needsResume(progress) && !options.readOnly) process.exitCode = 1;
}

/** Prints the results in the order of the input. */
export async function printResults(batch: BatchHandle, { json, csv }: ResultOptions): Promise<void> {
  if (csv) return printFile(batch.csv());
  let unstarted = 0;
  if (json) {
    for await (const { id, report, unreadable, ...item } of batch.reports()) {
      if (unreadable) noteUnreadable(id, unreadable);
      else if (report) printJson({ ...item, ...report });
      else unstarted++;
    }
  } else {
    for await (const result of batch.results()) {
      if (result.status === 'queued') unstarted++;
      else print(describeResult(result));
    }
  }
  if (unstarted > 0) note(`${count(unstarted, 'run')} did not start yet.`);
}

function describeResult({ id, status, prompt, text, error, interrupted }: RowResult): string {
  const result = error ? describeError(error) : text;
  const lines = [interrupted && describeInterrupted(interrupted), result].flatMap((line) => (line ? indent(line) : []));
  return [`${id} ${status}: ${brief(prompt, 100)}`, ...lines].join('\n');
}
