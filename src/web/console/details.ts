/** What a run's page needs beyond the report. */
import type { Holdup } from '../../client/index.js';
import { toEntries } from '../../history/lineage.js';
import type { RunReader } from '../../history/reader.js';
import { ownBudget, totalsOf } from '../../log/budget.js';
import type { ResultContent } from '../../log/content.js';
import { fold } from '../../log/fold.js';
import { activityType } from '../../log/protocol.js';
import type { Budget } from '../../log/spec.js';

export interface RunDetails {
  holdups: Holdup[];
  url?: string;
  spent: Budget;
  limit: Partial<Budget>;
  /** The step that is being written, and how many of the unanswered messages came in time for it. */
  writing?: { step: number; heard: number };
}

export async function readStanding(reader: RunReader): Promise<Omit<RunDetails, 'holdups'>> {
  const snapshot = await reader.snapshot();
  const { current, description } = snapshot;
  const state = await reader.state(snapshot);
  const asking = description.pendingActivities?.find((each) => each.activityType?.name === activityType('askModel'));
  const scheduled = asking && current.scheduled(asking.activityId ?? '');
  const before = scheduled && fold(toEntries([...current.carried, ...current.log.slice(0, scheduled.position)]));
  const writing = before ? { step: before.step + 1, heard: before.inbox.length } : undefined;
  return { spent: totalsOf(state), limit: ownBudget(state), writing };
}

/** The messages that waited for that step, with their images, which a report only names. */
export async function readMessages(reader: RunReader, step: number): Promise<ResultContent[]> {
  const entries = toEntries(await reader.log((await reader.snapshot()).current, step - 1));
  const end = entries.findIndex((entry) => entry.type === 'reply' && entry.step === step);
  return fold(end < 0 ? entries : entries.slice(0, end)).inbox;
}
