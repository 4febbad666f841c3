import { Context } from '@temporalio/activity';
import { LRUCache } from 'lru-cache';
import { stringify } from 'safe-stable-stringify';
import { type CallPlace, type Gated, placeOf, type Result, samePlace } from '../core/log.js';
import type { ToolTask } from '../core/protocol.js';
import type { Logged } from '../core/report.js';
import { apply, callAt, emptyState, type OpenCall, stateOf } from '../core/state.js';
import type { Execution } from '../history/execution.js';
import { entriesOf, logOf } from '../history/lineage.js';
import { LiveExecution } from '../history/live.js';
import { RunReader } from '../history/reader.js';
import { quoted } from '../history/search.js';
import { executionOf } from './jobs.js';

/** A call that may have had a side effect. */
interface Effect extends CallPlace {
  /** Its place, tool and input. Not its id, which a model that is asked again makes anew. */
  identity: string;
  at: number;
  result?: Result;
}

/** The Temporal UI's Reset makes a run forget calls whose effects remain. This keeps it from repeating them unasked. */
export class Resets {
  readonly #readers = new LRUCache<string, RunReader>({ max: 16 });
  readonly #abandoned = new LRUCache<string, Promise<Effect[]>>({ max: 16 });

  /**
   * A call that the run had already made keeps its result. Any other could be a forgotten one in other words, so it
   * needs approval for as long as one of those is left.
   */
  async verdictOn(task: ToolTask): Promise<Result | Gated | undefined> {
    const { id, execution } = executionOf();
    const reader = this.#readers.get(execution) ?? new RunReader(Context.current().client, id);
    this.#readers.set(execution, reader);
    const lineage = await reader.lineage((await reader.snapshot()).current);
    const log = logOf(lineage);
    const known = new Set(effectsIn(log).flatMap(({ identity, result }) => (result ? [identity] : [])));
    const forgotten = (await this.#abandonedBy(lineage, task.runKey)).filter(({ identity }) => !known.has(identity));

    const done = forgotten.find(({ identity, result }) => identity === identityOf(task) && result && !result.isError);
    if (done?.result) return { ...done.result, id: task.id };
    // An approval from before the Reset was for the first time.
    const askedAt = log.findLast(({ entry }) => entry.type === 'gated' && samePlace(entry, task))?.at ?? 0;
    const mayRun = forgotten.every(({ at }) => task.approved && at < askedAt);
    return mayRun ? undefined : { type: 'gated', ...placeOf(task), reason: 'reset' };
  }

  #abandonedBy(lineage: Execution[], runKey: string): Promise<Effect[]> {
    const { execution } = executionOf();
    const effects = this.#abandoned.get(execution) ?? effectsOutside(lineage, runKey);
    this.#abandoned.set(execution, effects);
    effects.catch(() => this.#abandoned.delete(execution));
    return effects;
  }
}

/** Nothing links an execution to the one that resumed it, so those are found by a search, which may lag a little. */
async function effectsOutside(lineage: Execution[], runKey: string): Promise<Effect[]> {
  const { client } = Context.current();
  const { id } = executionOf();
  const runIds = new Set(lineage.flatMap((execution) => (execution.id === id && execution.resetFrom) || []));
  for await (const { runId } of client.workflow.list({ query: `WorkflowId = ${quoted(id)}` })) runIds.add(runId);
  const effects: Effect[][] = [];
  for (const execution of runIds) {
    if (lineage.some(({ runId }) => runId === execution)) continue;
    const abandoned = await LiveExecution.open(client, { id, execution });
    const log = abandoned ? logOf([abandoned]) : [];
    // Another run may have had this id.
    if (stateOf(entriesOf(log)).key === runKey) effects.push(effectsIn(log));
  }
  return effects.flat();
}

const identityOf = ({ step, index, name, input }: Pick<OpenCall, 'step' | 'index' | 'name' | 'input'>) =>
  stringify([step, index, name, input]);

function effectsIn(log: Logged[]): Effect[] {
  const effects: Effect[] = [];
  const state = emptyState();
  for (const { entry, at } of log) {
    const call = 'index' in entry ? callAt(state, entry) : undefined;
    const traits = call && state.spec?.traits[call.name];
    if (call && traits && (!traits.idempotent || traits.delegates)) {
      const latest = effects.findLastIndex((effect) => samePlace(effect, call));
      if (entry.type === 'started') effects.push({ ...placeOf(call), identity: identityOf(call), at });
      // That try stopped before the tool's body.
      if (entry.type === 'gated' && entry.reason !== 'interrupted' && latest >= 0) effects.splice(latest, 1);
      if (entry.type === 'result') Object.assign(effects[latest] ?? {}, { result: entry });
    }
    apply(state, entry);
  }
  return effects;
}
