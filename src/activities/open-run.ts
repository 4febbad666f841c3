import type { Client } from '@temporalio/client';
import type { Agent } from '../agent/agent.js';
import { backOff } from '../common/backoff.js';
import { errorMessage } from '../common/errors.js';
import { isSearchable } from '../history/search.js';
import { TryAgain } from '../log/attempt.js';
import type { Discarded, Opened } from '../log/entries.js';
import type { OpenTask } from '../log/protocol.js';
import type { Clients } from '../model/clients.js';
import { fatal } from '../model/errors.js';
import { describeAgent, listTools, priceAgent } from '../model/spec.js';
import { sanitise } from '../settings/sanitise.js';
import type { ActivityAttempt } from './attempt.js';
import { isEncrypted } from './attempts.js';

const LISTING_TRIES = 4;

export class Opener {
  #searchable = false;
  #checkedAt = 0;

  constructor(private readonly clients: Clients) {}

  async open(task: OpenTask, agent: Agent, { checkpoint, client }: ActivityAttempt): Promise<Opened | Discarded> {
    const listed = await listTools(agent).catch((error: unknown) => {
      const reason = `The agent's tools could not be listed: ${errorMessage(error)}`;
      const failures = (checkpoint.failures = (checkpoint.failures ?? 0) + 1);
      if (failures >= LISTING_TRIES) return fatal('Unavailable', reason);
      throw new TryAgain(reason, backOff(failures, { firstMs: 1000, maxMs: Infinity }));
    });
    if ('error' in listed) return listed;
    const model = task.model ?? agent.model;
    const [limits, searchable] = await Promise.all([
      this.clients.fetchLimits(agent, model),
      this.#isSearchable(client),
    ]);
    try {
      const spec = { ...describeAgent(agent, listed.tools, { model, limits }), ...priceAgent(agent, task) };
      const notices = listed.notices.length > 0 ? listed.notices.map(sanitise) : undefined;
      return { type: 'opened', spec, service: { searchable, sealed: isEncrypted() }, notices };
    } catch (error) {
      return fatal('InvalidAgent', `The agent ${agent.name} cannot run: ${errorMessage(error)}`);
    }
  }

  /** Setting an attribute that the service lacks would wedge the workflow. A "no" is checked again after a minute. */
  async #isSearchable(client: Client): Promise<boolean> {
    if (!this.#searchable && Date.now() > this.#checkedAt + 60_000) {
      this.#searchable = await isSearchable(client);
      this.#checkedAt = Date.now();
    }
    return this.#searchable;
  }
}
