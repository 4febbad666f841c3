import { CancellationScope, defineQuery, proxySinks, setHandler, workflowInfo } from '@temporalio/workflow';
import { type ActivitySink, FOLLOW_LEASE_MS, type Followed, type Follower } from '../log/protocol.js';

const { longhaulActivities: activities } = proxySinks<{ longhaulActivities: ActivitySink }>();

/**
 * Activities heartbeat seldom, so they are told when that matters: while somebody follows the run, and at a cancel.
 * None of this is in history, so it may change a task's input, which a replay ignores, but never a command.
 */
export class Followers {
  #until = 0;

  constructor() {
    const follow = (follower: Follower = {}) => {
      this.#until = workflowInfo().unsafe.now() + FOLLOW_LEASE_MS;
      activities.followed({ wholeText: !!follower?.wholeText });
    };
    setHandler(defineQuery<void, [Follower?]>('follow'), follow, { description: 'Asks for live text, for a while' });
    CancellationScope.current().cancelRequested.catch(
      () => workflowInfo().unsafe.isReplaying || activities.cancelled(),
    );
  }

  /** For an activity that goes to another worker. */
  get mark(): Followed {
    return workflowInfo().unsafe.now() < this.#until ? { followed: true } : {};
  }
}
