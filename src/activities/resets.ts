import { LRUCache } from 'lru-cache';
import { stringify } from 'safe-stable-stringify';
import type { Execution } from '../history/execution.js';
import { joinLogs, toEntries } from '../history/lineage.js';
import { LiveExecution } from '../history/live.js';
import { RunReader } from '../history/reader.js';
import { quoted } from '../history/search.js';
import { type CallPlace, type Gated, type Result, samePlace, toPlace, type Wasted } from '../log/entries.js';
import { apply, fold } from '../log/fold.js';
import type { Entry, Logged } from '../log/log.js';
import { addSpend } from '../log/prices.js';
import type { ToolTask } from '../log/protocol.js';
import { callAt, emptyState, type OpenCall, type RunState } from '../log/state.js';
import type { ActivityAttempt } from './attempt.js';

/** A call that may have had a side effect. */
interface Effect extends CallPlace {
  /** Its place, tool and input. Not its id, which a model that is asked again makes anew. */
  identity: string;
  at: number;
  result?: Result;
}

/** The Temporal UI's Reset makes a run forget steps whose effects and cost remain. This finds them again. */
export class Resets {
  readonly #readers = new LRUCache<string, RunReader>({ max: 16 });
  readonly #abandoned = new LRUCache<string, Promise<Logged[][]>>({ max: 16 });

  /**
   * A call that the run had already made keeps its result. Any other could be a forgotten one in other words, so it
   * needs approval for as long as one of those is left.
   */
  async recall(task: ToolTask, attempt: ActivityAttempt): Promise<Result | Gated | undefined> {
    const { log, abandoned } = await this.#read(task.runKey, attempt);
    const known = new Set(effectsIn(log).flatMap(({ identity, result }) => (result ? [identity] : [])));
    const forgotten = abandoned.flatMap(effectsIn).filter(({ identity }) => !known.has(identity));

    const done = forgotten.find(({ identity, result }) => identity === identify(task) && result && !result.isError);
    if (done?.result) return { ...done.result, id: task.id };
    // An approval from before the Reset was for the first time.
    const askedAt = log.findLast(({ entry }) => entry.type === 'gated' && samePlace(entry, task))?.at ?? 0;
    const mayRun = forgotten.every(({ at }) => task.approval && at < askedAt);
    return mayRun ? undefined : { type: 'gated', ...toPlace(task), reason: 'reset' };
  }

  /** What the dropped steps cost, if a Reset made this execution and its log does not have that yet. */
  async countDropped(log: Entry[], state: RunState, attempt: ActivityAttempt): Promise<Wasted | undefined> {
    const { execution } = attempt;
    const isCounted = (entry: Entry) => entry.type === 'wasted' && entry.reset === execution;
    if (!state.wasReset || !log.find((entry) => entry.type === 'begun')?.wasReset || log.some(isCounted))
      return undefined;
    const totals = (await this.#read(state.key, attempt)).abandoned.map((other) => fold(toEntries(other)).spend);
    const highest = totals.reduce((most, spend) => (spend.usd > most.usd ? spend : most), state.spend);
    return { type: 'wasted', spend: addSpend(highest, state.spend, -1), reset: execution };
  }

  async #read(runKey: string, { client, runId, execution }: ActivityAttempt) {
    const reader = this.#readers.get(execution) ?? new RunReader(client, runId);
    this.#readers.set(execution, reader);
    const lineage = await reader.lineage((await reader.snapshot()).current);
    const abandoned = this.#abandoned.get(execution) ?? readAbandoned(reader, lineage, runKey);
    this.#abandoned.set(execution, abandoned);
    abandoned.catch(() => this.#abandoned.delete(execution));
    return { log: joinLogs(lineage), abandoned: await abandoned };
  }
}

/** Nothing links an execution to the one that resumed it, so those are found by a search, which may lag a little. */
async function readAbandoned({ client, id }: RunReader, lineage: Execution[], runKey: string): Promise<Logged[][]> {
  const runIds = new Set(lineage.flatMap((execution) => (execution.id === id && execution.resetFrom) || []));
  for await (const { runId } of client.workflow.list({ query: `WorkflowId = ${quoted(id)}` })) runIds.add(runId);
  const logs: Logged[][] = [];
  for (const execution of runIds) {
    if (lineage.some(({ runId }) => runId === execution)) continue;
    const abandoned = await LiveExecution.open(client, { id, execution });
    const log = abandoned ? joinLogs([abandoned]) : [];
    // Another run may have had this id.
    if (fold(toEntries(log)).key === runKey) logs.push(log);
  }
  return logs;
}

const identify = ({ step, index, name, input }: Pick<OpenCall, 'step' | 'index' | 'name' | 'input'>) =>
  stringify([step, index, name, input]);

function effectsIn(log: Logged[]): Effect[] {
  const effects: Effect[] = [];
  const state = emptyState();
  for (const { entry, at } of log) {
    const call = 'index' in entry ? callAt(state, entry) : undefined;
    const traits = call && state.spec?.traits[call.name];
    if (call && traits && (!traits.idempotent || traits.delegates)) {
      const latest = effects.findLastIndex((effect) => samePlace(effect, call));
      if (entry.type === 'started') effects.push({ ...toPlace(call), identity: identify(call), at });
      const hadNoEffect = entry.type === 'postponed' || (entry.type === 'gated' && entry.reason !== 'interrupted');
      if (hadNoEffect && latest >= 0) effects.splice(latest, 1);
      if (entry.type === 'result') Object.assign(effects[latest] ?? {}, { result: entry });
    }
    apply(state, entry);
  }
  return effects;
}
