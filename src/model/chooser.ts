/** Decides which of an agent's models makes a run's next request. A change is an entry of the log. */
import type { Agent } from '../agent/agent.js';
import { findModel, listModels, type ResolvedModel } from '../agent/models.js';
import type { Attempt } from '../log/attempt.js';
import type { Switched } from '../log/entries.js';
import { isOldFormat } from '../log/format.js';
import { getSpec, type RunState } from '../log/state.js';
import type { Clients } from './clients.js';
import type { Endpoint, Failure, Outages } from './outages.js';
import { enforcedSchema } from './output.js';
import { describeModel } from './spec.js';

export class Chooser {
  /** The model that the log has reached. */
  readonly current: Endpoint;

  constructor(
    private readonly agent: Agent,
    private readonly state: RunState,
    private readonly attempt: Pick<Attempt, 'runId' | 'checkpoint'>,
    private readonly services: { clients: Clients; outages: Outages },
  ) {
    const spec = getSpec(state);
    this.current = { client: services.clients.get(findModel(agent, spec)), model: spec.model };
  }

  /** Nothing if the current model goes on. */
  async findSwitch(): Promise<Switched | undefined> {
    const { agent, state } = this;
    const spec = getSpec(state);
    const choice = this.#choose();
    if (!choice || isSameChoice(choice.model, spec)) return undefined;
    const { model, failure } = choice;
    const limits = await this.services.clients.fetchLimits(model);
    const outage = this.attempt.checkpoint.outage ?? state.outage;
    const isBack = spec.choice?.list === 'fallback';
    return {
      type: 'switched',
      spec: describeModel(model, limits, agent, enforcedSchema(spec)),
      ...(failure ?? { cause: model.choice && !isBack ? state.escalation?.cause : undefined }),
      outage: outage && { ...outage, failures: 0, retryAt: 0 },
    };
  }

  noteSuccess(): void {
    this.services.outages.noteSuccess(this.current);
  }

  /** Gives whether another model can now take over. */
  noteFailure(failure: Failure, times: Parameters<Outages['noteFailure']>[2]): boolean {
    this.services.outages.noteFailure(this.current, failure, times);
    const choice = this.#choose();
    return !!choice && !isSameChoice(choice.model, getSpec(this.state));
  }

  /** The first model that is not down, and what is wrong with the one that it stands in for. */
  #choose(): { model: ResolvedModel; failure?: Failure } | undefined {
    const { agent, state, services } = this;
    const spec = getSpec(state);
    const hasOthers = spec.choice ?? spec.escalations ?? agent.fallback?.length;
    // Only the model that has begun a server tool's call can go on with it.
    if (!hasOthers || state.model || state.serverCallOpen || isOldFormat(state)) return undefined;
    const ladder = [agent, ...listModels(agent, 'escalate')].slice(0, 1 + (state.escalation?.level ?? 0));
    const wanted = ladder.at(-1) ?? agent;
    let failure: Failure | undefined;
    for (const model of [wanted, ...listModels(agent, 'fallback')]) {
      const endpoint = { client: services.clients.get(model), model: model.model };
      const found = agent.fallback?.length && services.outages.findFailure(endpoint, this.attempt.runId);
      if (!found) return { model, failure };
      failure ??= found;
    }
    return undefined;
  }
}

/** A run keeps its own model through a deploy that has changed the agent's. */
function isSameChoice(a: ResolvedModel, b: ResolvedModel): boolean {
  if (!a.choice || !b.choice) return a.choice === b.choice;
  return a.model === b.model && a.choice.list === b.choice.list && a.choice.index === b.choice.index;
}
