/** The side of a run, or of a message batch, towards the ledgers of daily budgets. */
import {
  CancellationScope,
  condition,
  defineSignal,
  setHandler,
  sleep,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import { backOff } from '../common/backoff.js';
import type { Claim } from '../jobs/day.js';
import type { Answer } from '../jobs/protocol.js';
import { NOTHING } from '../jobs/totals.js';
import type { DailyLimit } from '../log/spec.js';
import { ASK_AGAIN_MS, RESEND, schedule, signal } from './schedule.js';

/** The claims for one live request or one message batch. */
export class Claims {
  readonly #open = new Map<string, Claim>();
  readonly #answers = new Map<string, Answer>();

  constructor() {
    setHandler(defineSignal<[Answer]>('dayNotice'), (answer) => void this.#answers.set(answer?.run, answer));
  }

  /** Gives how much of `usd` the day holds for it. That is nothing only if it has refused. */
  async ask(
    { value: _value, ...budget }: DailyLimit,
    usd: number,
    more: Pick<Claim, 'top' | 'isMessageBatch'>,
  ): Promise<number> {
    const { workflowId: id, runId: execution } = workflowInfo();
    const [run, sender] = [uuid4(), { id, execution, at: Date.now() }];
    const claim: Claim = { run, seq: 1, status: 'asking', spent: NOTHING, limit: { usd }, budget, sender, ...more };
    this.#open.set(run, claim);
    for (let asked = 1; !this.#answers.has(run); asked++) {
      await send(claim);
      if (this.#answers.has(run)) break;
      await condition(() => this.#answers.has(run), backOff(asked, ASK_AGAIN_MS), { summary: 'Daily budget' });
    }
    const answer = this.#answers.get(run);
    if (answer && 'allowance' in answer) return answer.allowance?.usd ?? 0;
    this.#open.delete(run);
    return 0;
  }

  /** Tells each ledger what was spent, which frees the rest. */
  async settle(findUsd: (ledger: string) => number): Promise<void> {
    const ends = [...this.#open.values()].map((claim) =>
      send({ ...claim, seq: 2, status: 'completed', spent: { usd: findUsd(claim.budget.ledger), steps: 0 } }),
    );
    await Promise.all(ends);
  }
}

/** A ledger that is closed is opened. One that is open refuses a signal only while it has too many. */
function send(claim: Claim): Promise<void> {
  const { ledger } = claim.budget;
  return CancellationScope.nonCancellable(async () => {
    for (let tries = 0; !(await signal(ledger, 'report', claim)); tries++) {
      if (tries > 1) await sleep(backOff(tries, RESEND));
      await schedule('openDay', { ledger }, 'Open the daily budget').catch(() => 'it is tried again');
    }
  });
}
