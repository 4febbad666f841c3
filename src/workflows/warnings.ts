/** The alerts that a lone run gives while it is open. A batch gives those of its rows. */
import { condition, sleep } from '@temporalio/workflow';
import { iso } from '../common/text.js';
import { type AlertTask, describeNearlySpent, isNearlySpent } from '../log/alert.js';
import { ownBudget } from '../log/budget.js';
import type { RunInput } from '../log/input.js';
import type { RunState } from '../log/state.js';
import { startHook } from './hook.js';

export class Warnings {
  #watchesBudget = false;
  readonly #given: Promise<void>[] = [];

  constructor(private readonly run: { id: string; input: RunInput; state: RunState }) {}

  /** What was so when the execution began has been told already. */
  watch(): void {
    const { id, input, state } = this.run;
    this.#watchesBudget = !this.#isNearlySpent();
    // A sub-agent's spending arrives while the loop waits for it.
    if (this.#watchesBudget) condition(() => this.#isNearlySpent()).then(() => this.flush(), ignoreCancel);
    const { deadline } = state;
    if (deadline === undefined || (input.from?.seamless && deadline <= Date.now())) return;
    const message = `The run ${id} has missed its deadline, ${iso(deadline)}, and goes on. Look at what it waits for.`;
    sleep(Math.max(1, Math.ceil(deadline - Date.now())), { summary: 'Deadline' }).then(
      () => this.#give('late', message),
      ignoreCancel,
    );
  }

  /** Call this before the execution closes, which would drop an alert that has not started. */
  async flush(): Promise<void> {
    const { id, state } = this.run;
    if (this.#watchesBudget && this.#isNearlySpent()) {
      this.#watchesBudget = false;
      this.#give('budget', describeNearlySpent('run', id, state.spend.usd, ownBudget(state).usd ?? 0));
    }
    await Promise.all(this.#given);
  }

  #isNearlySpent(): boolean {
    return isNearlySpent(this.run.state.spend.usd, ownBudget(this.run.state).usd);
  }

  #give(type: AlertTask['alert']['type'], message: string): void {
    const { id: runId, state } = this.run;
    this.#given.push(startHook({ agent: state.agent, alert: { runId, type, message } }));
  }
}

const ignoreCancel = () => 'the run was cancelled';
