import type { Client } from '@temporalio/client';
import type { Origin } from '../log/input.js';
import type { Entry, Logged } from '../log/log.js';
import type { Execution } from './execution.js';
import { LiveExecution } from './live.js';

type Opener = (origin: Origin) => Promise<Execution | undefined> | Execution | undefined;

/** `last` and its predecessors, oldest first, back to one that `isEnough` or the oldest that is still kept. */
export async function readLineage(
  last: Execution,
  open: Opener,
  isEnough: (execution: Execution) => boolean = () => false,
): Promise<Execution[]> {
  const { from } = last.input;
  const previous = from && !(last.isSelfContained && isEnough(last)) ? await open(from) : undefined;
  if (previous) return [...(await readLineage(previous, open, isEnough)), last];
  await last.loadChunks();
  return [last];
}

/** One log from a lineage. Only the oldest execution's inheritance counts: the others' are copies of what precedes them. */
export function joinLogs(lineage: Execution[]): Logged[] {
  return lineage.reduce(
    (log, execution) => upToStep(log, execution.input.from?.step).concat(execution.log),
    lineage[0]?.carried ?? [],
  );
}

/** The log up to the last result of that step. */
export function upToStep(log: Logged[], last: number | undefined): Logged[] {
  if (last === undefined) return log;
  let step = 0;
  const end = log.findIndex(({ entry }) => {
    if (step >= last && ['reply', 'summary', 'setAside'].includes(entry.type)) return true;
    step = stepAfter(entry) ?? step;
    return false;
  });
  return end < 0 ? log : log.slice(0, end);
}

function stepAfter(entry: Entry): number | undefined {
  if (entry.type === 'carried') return entry.state?.step;
  return entry.type === 'reply' ? entry.step : undefined;
}

/** The size of a lineage's histories, without those of a fork's origin. */
export const countOwnBytes = (lineage: Execution[]): number =>
  lineage.reduce((sum, { id, historyBytes }) => sum + (id === lineage.at(-1)?.id ? historyBytes : 0), 0);

export const toEntries = (log: Logged[]): Entry[] => log.map(({ entry }) => entry);

/** Enough of the log to go on from `origin`, unless retention has deleted some of it. */
export async function readLogAt(client: Client, origin: Origin): Promise<Entry[] | undefined> {
  const open = (from: Origin) => LiveExecution.open(client, from);
  const last = await open(origin);
  const lineage = last && (await readLineage(last, open, () => true));
  return lineage?.[0]?.isSelfContained ? toEntries(upToStep(joinLogs(lineage), origin.step)) : undefined;
}
