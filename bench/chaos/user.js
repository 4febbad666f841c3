// The chaos run's user, who starts jobs, decides on their requests, cancels some, and resumes those.
import { setTimeout as sleep } from 'node:timers/promises';
import { hasDeadline, hasWorkspace } from './plan.js';

export const ROWS = 5;
const CANCELS_WITHIN_MS = 15_000;
const RESUMES_WITHIN_MS = 3000;

const limitsOf = (id) => ({ id, ...(hasDeadline(id) && { deadline: '12h' }) });

export class User {
  runs = [];
  batches = [];
  work = { cancels: 0, resumes: 0, decisions: 0 };
  /** The jobs that have not ended, each with the latest error that steering it gave. */
  open = new Map();

  constructor(client, plan, { cancelledShare = 0.4 } = {}) {
    Object.assign(this, { client, plan, cancelledShare });
  }

  /** Starts a lone run, and sees it to its end. */
  async run(id) {
    this.runs.push(id);
    const run = await this.#insist(id, () => this.client.start(hasWorkspace(id) ? 'coder' : 'clerk', id, limitsOf(id)));
    await this.#steer(id, run, async () => {
      const report = await run.wait({ lastSteps: 0 });
      if (report.status === 'waiting') await this.#decide(report);
      if (report.status === 'cancelled') await this.#resume(run);
      return report.status === 'completed' || report.status === 'failed';
    });
  }

  /** The same for a batch. A cancel hits the batch or one row, and such a row may be resumed by itself. */
  async batch(id) {
    this.batches.push(id);
    const items = Array.from({ length: ROWS }, (_, n) => ({ key: `${n}`, prompt: `${id}/${n}` }));
    const options = { ...limitsOf(id), concurrency: 3, budget: { usd: 100 } };
    const batch = await this.#insist(id, () => this.client.startBatch('clerk', items, options));
    const dice = this.plan.random(`${id} victim`);
    const victim = dice < 0.5 ? batch : this.client.get(`${id}/0`);
    await this.#steer(id, victim, async () => {
      const { status } = await batch.wait();
      const rows = [];
      for await (const row of batch.results()) rows.push(row);
      const having = (...statuses) => rows.filter((row) => statuses.includes(row.status));
      for (const row of having('waiting')) await this.#decide(await this.client.get(row.id).report({ lastSteps: 0 }));
      if (status === 'cancelled' || having('cancelled').length > 0) await this.#resume(dice < 0.75 ? batch : victim);
      return status === 'failed' || (status === 'completed' && having('completed', 'failed').length === ROWS);
    });
  }

  /** Repeats `attend` until that says that the job has ended. Meanwhile the victim may be cancelled. */
  async #steer(id, victim, attend) {
    let cancelling = Promise.resolve();
    const cancel = () => (cancelling = victim.cancel().then(this.#countCancel, (error) => this.open.set(id, error)));
    const isDoomed = this.plan.random(`${id} cancel`) < this.cancelledShare;
    const timer = isDoomed && setTimeout(cancel, CANCELS_WITHIN_MS * this.plan.random(`${id} cancel at`));
    while (!(await this.#insist(id, attend))) await sleep(200);
    clearTimeout(timer);
    await cancelling;
    this.open.delete(id);
  }

  #countCancel = (status) => void (this.work.cancels += Number(status === 'cancelled'));

  /** The server may be away, or a cancel may have come first. */
  async #insist(id, action) {
    if (!this.open.has(id)) this.open.set(id, undefined);
    for (; ; await sleep(200)) {
      try {
        return await action();
      } catch (error) {
        this.open.set(id, error);
      }
    }
  }

  async #decide({ id, approvals }) {
    const run = this.client.get(id);
    for (const { callId, input } of approvals) {
      await (this.plan.isApproved(input.tag) ? run.approve(callId) : run.reject(callId));
      this.work.decisions++;
    }
  }

  async #resume(job) {
    await sleep(RESUMES_WITHIN_MS * this.plan.random(`${job.id} resume`) ** 2);
    await job.resume();
    this.work.resumes++;
  }
}
