/** How the state follows a request through a message batch. */
import type { Outcome } from './log.js';
import type { Queued, Returned, Submitted } from './pool.js';
import type { AgentSpec } from './spec.js';
import type { RunState } from './state.js';
import type { Tally } from './tally.js';

const MAX_ABANDONED = 100;

export function takeQueued(state: RunState, { id, job, at, heard, marks, bytes, ...terms }: Queued): void {
  const { until, giveUpAt, reserveUsd, isTrial } = terms;
  state.pooled = { id, job, at, heard, marks, bytes, until, giveUpAt, reserveUsd, isTrial };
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
export function closePooled(state: RunState, { type }: Outcome): void {
  if (type === 'reply' && state.pooled?.isOutdated) for (const call of state.calls) call.withheld = true;
  if (type === 'wasted') state.poolFailures++;
  dropPooled(state);
}

/** A reply to another prompt or other tools would not fit the run as it is now. */
export function dropIfChanged(state: RunState, spec: AgentSpec): void {
  const describe = ({ model, system, tools, params }: AgentSpec) => JSON.stringify([model, system, tools, params]);
  if (state.pooled && state.spec && describe(state.spec) !== describe(spec)) dropPooled(state);
}

function dropPooled(state: RunState): void {
  const { pooled, abandoned = [] } = state;
  if (pooled && !pooled.returned) state.abandoned = [...abandoned, pooled.id].slice(-MAX_ABANDONED);
  delete state.pooled;
}

/** What the job's budget has to hold for the requests that this run and its sub-agents have in message batches. */
export const countReserved = ({ pooled, calls }: RunState): number | undefined =>
  [pooled?.reserveUsd, ...calls.map(({ spent }) => spent?.reserveUsd)].reduce((sum, usd) =>
    usd === undefined ? sum : (sum ?? 0) + usd,
  );

const ONLY_LIVE = 'only live ';

export const tallyOnlyLive = (agent: string): Tally => ({ [ONLY_LIVE + agent]: 1 });

export const isOnlyLive = (seen: Tally | undefined, agent: string): boolean => !!seen?.[ONLY_LIVE + agent];

/** For the user, who has set a deadline in vain. */
export const describeOnlyLive = (seen: Tally = {}): string[] =>
  Object.keys(seen)
    .filter((name) => name.startsWith(ONLY_LIVE))
    .map(
      (name) =>
        `The agent ${name.slice(ONLY_LIVE.length)} runs live, at the full price: its back end or its params allow no message batches.`,
    );
