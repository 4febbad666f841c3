/** A run of a batch and a sub-agent both spend money that is lent to them. A `Lender` is the run's side of that loan. */
import type { RunError } from '../common/errors.js';
import { overBudget } from '../log/budget.js';
import type { RunInput } from '../log/input.js';
import type { RunFailure } from '../log/protocol.js';
import type { Outlook } from '../log/route.js';
import type { Budget } from '../log/spec.js';
import type { RunState } from '../log/state.js';

export interface StatusChange {
  status: 'asking' | 'waiting' | 'batched' | 'completed' | 'failed' | 'cancelled';
  error?: RunError;
}

export interface Lender {
  /** The totals that the run may reach. */
  readonly allowance: Partial<Budget> | undefined;
  /** Whether the run takes one of a batch's slots. It is `released` if the run must borrow before it does anything. */
  readonly slot: 'held' | 'released' | undefined;
  readonly outlook: Outlook | undefined;
  /** The state now has all that the run inherits. */
  begin(): void;
  /** Asks for more money and, with it, a slot. Gives the reason if there is none. */
  borrow(): Promise<RunFailure | undefined>;
  /** Hands back the slot and the money, while the run waits. It keeps what it has in message batches. */
  release(reserveUsd?: number): Promise<unknown> | void;
  report(change: StatusChange): Promise<unknown> | void;
}

export const NOTHING = { usd: 0 };

/** A sub-agent asks for more by ending, and its parent starts it again. A run without a parent has no allowance. */
export class ParentLender implements Lender {
  allowance: Lender['allowance'];

  constructor(
    private readonly input: RunInput,
    private readonly state: RunState,
  ) {
    this.allowance = input.allowance;
  }

  get outlook(): Outlook | undefined {
    return this.input.outlook;
  }

  begin(): void {}

  get slot(): Lender['slot'] {
    return this.input.parent?.inBatch && this.allowance !== NOTHING ? 'held' : undefined;
  }

  async borrow(): Promise<RunFailure | undefined> {
    const error = overBudget(this.state, this.allowance);
    return error && { ...error, shareSpent: true };
  }

  release(): void {
    this.allowance = NOTHING;
  }

  /** The parent learns of the end from Temporal. */
  report(): void {}
}
