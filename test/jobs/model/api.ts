/** The API's message batches, each with the workflow that follows it. */
import { QUOTE } from './run.js';

export class Api {
  /** By tracker. */
  batches = new Map();
  #paid = new Set();

  constructor(world) {
    this.world = world;
  }

  get hasAnyOut() {
    return [...this.batches.values()].some(({ collected }) => !collected);
  }

  submit({ tracker, requests, until }) {
    const { clock } = this.world;
    this.batches.set(tracker, { requests, results: {} });
    clock.after(clock.upTo(300_000), () => this.#end(tracker, 0.95));
    this.cancel(tracker, until);
  }

  /** A cancel takes a while, and some requests are answered all the same. */
  cancel(tracker, at) {
    const { clock } = this.world;
    clock.after(at - clock.now + clock.upTo(20_000), () => this.#end(tracker, 0.4));
  }

  #end(tracker, answeredShare) {
    const { world } = this;
    const batch = this.batches.get(tracker);
    if (batch.collected) return;
    const costs = {};
    const lengths = [];
    for (const { id, run, maxTokens } of batch.requests.filter(() => world.clock.chance(answeredShare))) {
      world.check('money', !this.#paid.has(id), `${id} of ${run} is paid twice`);
      this.#paid.add(id);
      const needed = world.clock.upTo(world.clock.pick([200, 200, 3000, 2 * QUOTE.most]));
      const tokens = Math.min(needed, maxTokens);
      costs[id] = world.charge(world.runs.get(run), QUOTE.inputUsd + tokens * QUOTE.tokenUsd);
      batch.results[id] = { usd: costs[id], isCutOff: needed > maxTokens && maxTokens < QUOTE.most };
      lengths.push(tokens);
    }
    batch.collected = { tracker, messageBatch: tracker, costs, usualTokens: world.clock.pick(lengths) };
    world.sendCollected(batch.collected);
  }

  read(messageBatch, id) {
    const { results, isDeleted } = this.batches.get(messageBatch);
    this.world.check('money', !isDeleted, `${id} was paid for, and deleted before its run could read it`);
    return results[id];
  }

  delete(messageBatch) {
    this.batches.get(messageBatch).isDeleted = true;
  }

  /** As the activity `restoreMessageBatches`. */
  restore(tracked, resumes) {
    const { requests, collected } = this.batches.get(tracked.tracker);
    const untaken = requests.flatMap((request) => {
      const run = this.world.runs.get(request.run);
      return run.ticket?.id === request.id ? { ...request, isAbandoned: !run.isOpen && !resumes } : [];
    });
    return { tracked, requests: untaken, collected };
  }
}
