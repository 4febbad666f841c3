/** How the state follows a request through a message batch. */
import type { Outcome } from './log.js';
import type { Queued } from './pool.js';
import type { Returned, Submitted } from './released.js';
import type { AgentSpec } from './spec.js';
import type { RunState } from './state.js';
import type { Tally } from './tally.js';

const MAX_ABANDONED = 100;
/** After so many message batches without a reply, a step's request goes live. */
export const MAX_POOL_FAILURES = 2;

export function takeQueued(state: RunState, { type: _type, ref: _ref, ...request }: Queued & { ref?: string }): void {
  state.pooled = request;
}

export function takeSubmitted({ pooled }: RunState, { id, tracker, messageBatch }: Submitted): void {
  if (pooled?.id === id) Object.assign(pooled, { tracker, messageBatch });
}

/** A result may be sent twice, and counts once. It counts also if the run no longer waits for it. */
export const isAwaited = ({ pooled, abandoned }: RunState, { id }: Pick<Returned, 'id'>): boolean =>
  (pooled?.id === id && !pooled.returned) || !!abandoned?.includes(id);

export function takeReturned(state: RunState, { id, result, spend }: Returned): void {
  if (state.pooled?.id === id) state.pooled.returned = { result, spend };
  else state.abandoned = state.abandoned?.filter((other) => other !== id);
}

/** After the entry that ends a pooled request. */
export function closePooled(state: RunState, entry: Outcome): void {
  const isOutdated = entry.type === 'reply' && (entry.isOutdated ?? state.pooled?.isOutdated);
  for (const call of isOutdated ? state.calls : []) call.withheld = true;
  if (entry.type === 'wasted') {
    if (entry.next !== 'again') state.poolFailures = entry.next ? MAX_POOL_FAILURES : state.poolFailures + 1;
    state.cutAt = entry.cutAt ?? state.cutAt;
  }
  dropPooled(state);
}

/** A reply to another prompt or other tools would not fit the run as it is now. */
export function dropIfChanged(state: RunState, spec: AgentSpec): void {
  const describe = ({ model, system, tools, params }: AgentSpec) => JSON.stringify([model, system, tools, params]);
  if (!state.pooled || !state.spec || describe(state.spec) === describe(spec)) return;
  if (state.pooled.quote) state.pooled.isStale = true;
  else dropPooled(state);
}

function dropPooled(state: RunState): void {
  const { pooled, abandoned = [] } = state;
  if (pooled && !pooled.quote && !pooled.returned) state.abandoned = [...abandoned, pooled.id].slice(-MAX_ABANDONED);
  delete state.pooled;
}

const ONLY_LIVE = 'only live ';

/** An agent's other models may be on other back ends, so each counts by itself. */
const nameOnlyLive = ({ name, model, choice }: AgentSpec) => ONLY_LIVE + (choice ? `${name} on ${model}` : name);

export const tallyOnlyLive = (spec: AgentSpec): Tally => ({ [nameOnlyLive(spec)]: 1 });

export const isOnlyLive = (seen: Tally | undefined, spec: AgentSpec): boolean => !!seen?.[nameOnlyLive(spec)];

/** For the user, who has set a deadline in vain. */
export const describeOnlyLive = (seen: Tally = {}): string[] =>
  Object.keys(seen)
    .filter((name) => name.startsWith(ONLY_LIVE))
    .map(
      (name) =>
        `The agent ${name.slice(ONLY_LIVE.length)} runs live, at the full price: its back end or its params allow no message batches.`,
    );
