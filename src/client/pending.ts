import { millis } from '../history/execution.js';
import { describe, type Description, getConverter } from '../history/live.js';
import { decode } from '../history/payloads/decode.js';
import type { Snapshot } from '../history/reader.js';
import type { Checkpoint } from '../log/attempt.js';
import type { CallPlace } from '../log/entries.js';
import { activityType } from '../log/protocol.js';
import type { Link } from './link.js';

/** Started, and asked to cancel. Until it has ended, its text stands. */
const RUNNING_STATES = [2, 3];

/** An activity that is under way, or waits for its next attempt. */
export interface PendingActivity {
  activityId: string;
  kind: 'model' | 'tool' | 'other';
  place?: CallPlace;
  isRunning: boolean;
  checkpoint?: Checkpoint;
  retry?: { attempt: number; reason: string; at: number };
}

export function readPendingActivities(
  { temporal }: Link,
  { description, current }: Snapshot,
): Promise<PendingActivity[]> {
  return Promise.all(
    (description.pendingActivities ?? []).map(async (activity): Promise<PendingActivity> => {
      const activityId = activity.activityId ?? '';
      const { checkpoint, reason } = await readFailure(temporal, activity);
      const { place } = current.scheduled(activityId) ?? {};
      const at = millis(activity.nextAttemptScheduleTime ?? activity.lastStartedTime ?? activity.scheduledTime);
      return {
        activityId,
        kind: activity.activityType?.name === activityType('askModel') ? 'model' : place ? 'tool' : 'other',
        place,
        isRunning: RUNNING_STATES.includes(Number(activity.state)),
        checkpoint,
        retry: reason ? { attempt: activity.attempt ?? 2, reason, at } : undefined,
      };
    }),
  );
}

/** Why the workflow's activity is being tried again, if it is. */
export async function findRetryReason({ temporal }: Link, id: string): Promise<string | undefined> {
  const [activity] = (await describe(temporal, id))?.pendingActivities ?? [];
  return activity && (await readFailure(temporal, activity)).reason;
}

type ActivityInfo = NonNullable<Description['pendingActivities']>[number];

async function readFailure(temporal: Link['temporal'], { heartbeatDetails, lastFailure: failure }: ActivityInfo) {
  const checkpoint = await decode<Checkpoint>(getConverter(temporal), heartbeatDetails);
  const isOurs = failure?.applicationFailureInfo?.type === 'Retrying';
  const reason = failure?.timeoutFailureInfo
    ? 'Its worker went silent.'
    : (isOurs && checkpoint?.reason) || failure?.message;
  return { checkpoint, reason: reason ?? undefined };
}
