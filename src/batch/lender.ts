import { condition, defineSignal, setCurrentDetails, setHandler, workflowInfo } from '@temporalio/workflow';
import type { RunInput } from '../log/input.js';
import { countReserved } from '../log/pooled.js';
import type { RunFailure } from '../log/protocol.js';
import type { Outlook } from '../log/route.js';
import type { RunState } from '../log/state.js';
import { addTally, type Tally } from '../log/tally.js';
import { type Lender, NOTHING, type StatusChange } from '../workflows/lender.js';
import { Outbox } from '../workflows/outbox.js';
import { schedule } from '../workflows/schedule.js';
import { type Allowance, hasEnded, type RunUpdate } from './protocol.js';

/** A run's side of its batch, which lends it a slot and a part of the budget. */
export class BatchLender implements Lender {
  allowance: Lender['allowance'];
  outlook: Outlook | undefined;
  #question: Promise<RunFailure | undefined> | undefined;
  #answer: Allowance | undefined;
  #hasEnded = false;
  /** What the batch has been told of the run's requests. */
  #reported: Tally = {};
  readonly #outbox = new Outbox();

  constructor(
    private readonly batch: string,
    { allowance, outlook }: RunInput,
    private readonly state: RunState,
  ) {
    this.allowance = allowance;
    this.outlook = outlook;
  }

  begin(): void {
    this.#reported = this.#seen;
    setHandler(defineSignal<[Allowance]>('allowance'), (given) => this.#receive(given));
  }

  /** A batch that is launched again gives a slot to every run that seems to be at work. One that only waits returns it. */
  #receive(given: Allowance): void {
    this.#answer = given;
    if (this.#question || this.allowance || this.#hasEnded) return;
    void this.release(countReserved(this.state));
  }

  get #seen(): Tally {
    return { ...this.state.seen, savedUsd: this.state.spend.savedUsd ?? 0 };
  }

  get slot(): Lender['slot'] {
    return this.allowance ? 'held' : 'released';
  }

  /** Calls that ask together share one question. */
  borrow(): Promise<RunFailure | undefined> {
    return (this.#question ??= this.#ask().finally(() => (this.#question = undefined)));
  }

  release(reserveUsd?: number): Promise<boolean> | undefined {
    // A later report would take the place of the question.
    if (this.#question && !this.allowance) return undefined;
    const isTrial = this.state.pooled?.isTrial;
    return this.report(reserveUsd === undefined ? { status: 'waiting' } : { status: 'batched', reserveUsd, isTrial });
  }

  /** With any report, the run hands back its slot and its money. Gives whether the batch was open to hear it. */
  report(change: StatusChange & Pick<RunUpdate, 'reserveUsd' | 'isTrial'>): Promise<boolean> {
    this.allowance = undefined;
    this.#hasEnded = hasEnded(change);
    const news = Object.entries(addTally(this.#seen, this.#reported, -1)).filter(([, sum]) => sum !== 0);
    this.#reported = this.#seen;
    const seen = Object.fromEntries(news);
    const report: RunUpdate = { id: workflowInfo().workflowId, usd: this.state.spend.usd, seen, ...change };
    return this.#outbox.send(this.batch, 'member', report);
  }

  async #ask(): Promise<RunFailure | undefined> {
    // An answer that came before the question is stale.
    this.#answer = undefined as Allowance | undefined;
    setCurrentDetails('Waiting for a slot in its batch');
    let isHeard = await this.report({ status: 'asking' });
    // A batch that has ended still holds the budget, so it is opened again to lend what is left.
    while (!isHeard && (await this.#reopenBatch())) isHeard = await this.report({ status: 'asking' });
    if (isHeard) await condition(() => this.#answer !== undefined);
    const answer = this.#answer ?? { refused: 'It is gone. Give this run a budget of its own with --max-usd.' };
    this.allowance = 'usd' in answer ? { usd: answer.usd } : NOTHING;
    if ('usd' in answer) return void (this.outlook = answer.outlook);
    return { type: 'BudgetExceeded', message: `The batch ${this.batch} gives this run no more. ${answer.refused}` };
  }

  #reopenBatch(): Promise<boolean> {
    return schedule('reopenBatch', { batch: this.batch, id: workflowInfo().workflowId }, 'Open its batch again');
  }
}
