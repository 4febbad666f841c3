import type { Longhaul, RunEvent } from '../client/index.js';

export class Followers {
  constructor(private readonly client: Longhaul) {}

  /** The run's events from that step on, until it ends or the signal aborts. */
  follow(id: string, options: { fromStep?: number; signal: AbortSignal }): AsyncIterable<RunEvent> {
    return this.client.get(id).events(options);
  }
}
