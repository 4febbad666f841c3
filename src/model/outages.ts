/** The models that a worker has found to be down, so that its other runs do not each wait to find that out. */
import type { ModelClient } from '../agent/models.js';

/** A model is down once it would have failed for this long by the next try. */
const PATIENCE_MS = 10_000;
const RECHECK_MS = 30_000;
/** Failures with a longer gap between them are not one outage. */
const FORGET_MS = 4 * RECHECK_MS;

export interface Endpoint {
  client: ModelClient;
  model: string;
}

export interface Failure {
  cause: 'outage' | 'billing';
  reason: string;
}

interface Trouble extends Failure {
  since: number;
  last: number;
  /** Until then it counts as down, except for the one run that is trying it again. */
  downUntil?: number;
  trier?: string;
}

export class Outages {
  readonly #troubles = new Map<ModelClient, Map<string, Trouble>>();

  /** `since` is when the request went out, and `retryAt` when the next would. */
  noteFailure({ client, model }: Endpoint, failure: Failure, times: { since: number; retryAt: number }): void {
    const [now, byModel] = [Date.now(), this.#troubles.get(client) ?? new Map<string, Trouble>()];
    const known = byModel.get(model);
    const since = known && now - known.last < FORGET_MS ? known.since : times.since;
    const isDown = times.retryAt - since >= PATIENCE_MS;
    byModel.set(model, { ...failure, since, last: now, downUntil: isDown ? now + RECHECK_MS : undefined });
    this.#troubles.set(client, byModel);
  }

  noteSuccess({ client, model }: Endpoint): void {
    this.#troubles.get(client)?.delete(model);
  }

  /** Why that run should not use the model now. The first to ask once a check is due gets to make it. */
  findFailure({ client, model }: Endpoint, run: string): Failure | undefined {
    const trouble = this.#troubles.get(client)?.get(model);
    if (!trouble?.downUntil || trouble.trier === run) return undefined;
    if (Date.now() < trouble.downUntil) return { cause: trouble.cause, reason: trouble.reason };
    Object.assign(trouble, { downUntil: Date.now() + RECHECK_MS, trier: run });
    return undefined;
  }
}
