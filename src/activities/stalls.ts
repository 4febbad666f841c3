/** Gives the alert `stalled`. Most retries happen within one activity, so its workflow never hears of them. */
import { createHash } from 'node:crypto';
import { InternalWorkflowStartOptionsSymbol } from '@temporalio/client/internal';
import type { Agent } from '../agent/agent.js';
import { findAlertAfterMs } from '../agent/alerts.js';
import { shellWord } from '../common/labels.js';
import { brief, duration } from '../common/text.js';
import { readBatch } from '../history/batch/stored.js';
import { millis } from '../history/execution.js';
import { readInput } from '../history/input.js';
import { describe, executionId } from '../history/live.js';
import { RunReader } from '../history/reader.js';
import { startWorkflow } from '../history/start.js';
import type { Submission } from '../jobs/message-batch.js';
import type { AlertTask } from '../log/alert.js';
import { TryAgain } from '../log/attempt.js';
import { END_WORKFLOW } from '../log/end.js';
import type { RunInput } from '../log/input.js';
import type { Outcome } from '../log/log.js';
import { OWNER_MEMO, RUN_WORKFLOW, type ToolTask } from '../log/protocol.js';
import { sanitise } from '../settings/sanitise.js';
import type { ActivityAttempt } from './attempt.js';

/** A batch's rows begin to stall one after the other. Within this time of an alert, that is the same stall. */
const SAME_STALL_MS = 3_600_000;

interface Stall {
  /** What fails, such as "the model". A job gets one alert for each. */
  cause: string;
  since: number;
  reason: string;
}

export class Stalls {
  readonly #soonestMs: number;

  constructor(private readonly agents: Map<string, Agent>) {
    this.#soonestMs = Math.min(...[...agents.values()].map(findAlertAfterMs));
  }

  async watchRequest(attempt: ActivityAttempt, work: Promise<Outcome>): Promise<Outcome> {
    const outcome = await work.catch(async (error: unknown) => {
      const { outage } = attempt.checkpoint;
      if (outage && error instanceof TryAgain) await this.#note({ ...outage, cause: 'the model' }, attempt);
      throw error;
    });
    if (outcome.type === 'wasted' && outcome.outage)
      await this.#note({ ...outcome.outage, cause: 'the model' }, attempt);
    return outcome;
  }

  /** The time of a call's first failure travels in its tries. */
  async watchCall({ name, tries }: ToolTask, attempt: ActivityAttempt, outcome: Outcome): Promise<Outcome> {
    if (outcome.type !== 'postponed' || outcome.tries.failed === 0 || this.#soonestMs === Infinity) return outcome;
    const { reason } = outcome;
    const since = tries?.failingSince ?? Date.now();
    if (reason) await this.#note({ cause: `the tool ${name}`, since, reason }, attempt);
    return { ...outcome, tries: { ...outcome.tries, failingSince: since } };
  }

  watchMessageBatch<T>(attempt: ActivityAttempt, work: Promise<T>): Promise<T> {
    return work.catch(async (error: unknown) => {
      if (error instanceof TryAgain && attempt.checkpoint.failures) {
        const since = (attempt.checkpoint.failingSince ??= Date.now());
        await this.#note({ cause: 'the model', since, reason: error.message }, attempt);
      }
      throw error;
    });
  }

  async #note(stall: Stall, attempt: ActivityAttempt): Promise<void> {
    if (Date.now() - stall.since < this.#soonestMs) return;
    await this.#alert(stall, attempt).catch((error: unknown) =>
      attempt.context.log.warn('An alert could not be started. The next retry tries again.', { error }),
    );
  }

  async #alert({ cause, since, reason }: Stall, attempt: ActivityAttempt): Promise<void> {
    const { client, context } = attempt;
    const { id, kind, agent: name, isDry } = await findJob(attempt);
    const agent = name === undefined ? this.agents.values().next().value : this.agents.get(name);
    if (!agent || isDry || Date.now() - since < findAlertAfterMs(agent)) return;
    // All who meet this stall come to the same id, and so to one alert.
    const workflowId = `${id}/end-${createHash('sha256').update(cause).digest('hex').slice(0, 8)}`;
    const earlier = await describe(client, workflowId);
    const toldAt = millis(earlier?.workflowExecutionInfo?.startTime);
    if (toldAt >= since - (kind === 'batch' ? SAME_STALL_MS : 0)) return;
    const message =
      `The ${kind} ${id} has retried ${cause} for ${duration(Date.now() - since)}: ${brief(sanitise(reason), 500)}\n` +
      `It keeps trying. Fix the cause, or stop it with: longhaul cancel ${shellWord(id)}`;
    const task: AlertTask = { agent: agent.name, alert: { runId: id, type: 'stalled', message } };
    await startWorkflow(client, END_WORKFLOW, {
      workflowId,
      taskQueue: context.info.taskQueue,
      args: [task],
      memo: { [OWNER_MEMO]: id },
      staticSummary: 'onAlert',
      workflowIdReusePolicy: earlier ? 'ALLOW_DUPLICATE' : 'REJECT_DUPLICATE',
      ...(earlier && { [InternalWorkflowStartOptionsSymbol]: { requestId: executionId(earlier) } }),
    });
  }
}

/** The batch or the top run that this activity works for. */
async function findJob({ client, runId, execution }: ActivityAttempt) {
  const input = await readInput<RunInput & Partial<Submission>>(client, { workflowId: runId, runId: execution });
  const { job, batch, parent } = input ?? {};
  const id = job ?? batch ?? parent?.batch ?? parent?.top ?? runId;
  if ((await describe(client, id))?.workflowExecutionInfo?.type?.name !== RUN_WORKFLOW) {
    const { agent, dry, fork } = (await readBatch(client, id))?.input ?? {};
    return { id, kind: 'batch', agent, isDry: dry ?? fork?.dry };
  }
  const reader = new RunReader(client, id);
  const { agent, guarded } = await reader.state(await reader.snapshot());
  return { id, kind: 'run', agent, isDry: guarded === 'dry' };
}
