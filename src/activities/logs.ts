import { randomBytes } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { toEntries } from '../history/lineage.js';
import { LiveExecution } from '../history/live.js';
import type { Entry, Outcome } from '../log/log.js';
import type { Cursor } from '../log/protocol.js';
import type { ActivityAttempt } from './attempt.js';

const sizes = new WeakMap<object, number>();

export function jsonLength(value: object): number {
  if (!sizes.has(value)) sizes.set(value, JSON.stringify(value).length);
  return sizes.get(value) ?? 0;
}

interface Cached {
  execution: string;
  turn: number;
  log: Entry[];
  /** Keeps its place in the history, for the next time that another worker has run some of the calls. */
  reader?: LiveExecution;
}

/**
 * The logs of the runs that this worker serves. A model call names its log by a cursor. Usually this worker made every
 * new entry itself; otherwise it reads them from history.
 */
export class Logs {
  readonly #outcomes = new LRUCache<string, Outcome>({
    maxSize: 64e6,
    sizeCalculation: (outcome) => jsonLength(outcome) + 100,
  });
  readonly #runs = new LRUCache<string, Cached>({
    maxSize: 96e6,
    sizeCalculation: ({ log, reader }) =>
      log.reduce((sum, entry) => sum + jsonLength(entry) + 200, 1) * (reader ? 2 : 1),
  });

  /** Gives the outcome with the `ref` by which a cursor will name it. */
  remember<Made extends Outcome>(made: Made): Made {
    const outcome = { ...made, ref: randomBytes(6).toString('base64url') };
    this.#outcomes.set(outcome.ref, outcome);
    return outcome;
  }

  /** The log as it stood when the current activity was scheduled. */
  async at(
    cursor: Cursor,
    { client, context, runId: workflowId, execution: runId }: ActivityAttempt,
  ): Promise<Entry[]> {
    const known = this.#runs.get(workflowId);
    const cached = known?.execution === runId ? known : { execution: runId, turn: -1, log: [] };
    if (cached.turn === cursor.turn) return cached.log;

    let { reader } = cached;
    let log = this.#extend(cached, cursor);
    if (!log) {
      reader ??= new LiveExecution(client, workflowId, runId);
      log = await readUpTo(reader, context.info.activityId);
    }
    this.#runs.set(workflowId, { execution: runId, turn: cursor.turn, log, reader });
    return log;
  }

  #extend(cached: Cached, { turn, added }: Cursor): Entry[] | undefined {
    const entries = added.map((name) => (typeof name === 'string' ? this.#outcomes.get(name) : name));
    for (const name of added) if (typeof name === 'string') this.#outcomes.delete(name);
    if (cached.turn !== turn - 1 || !entries.every((entry) => entry !== undefined)) return undefined;
    return [...cached.log, ...entries];
  }
}

async function readUpTo(reader: LiveExecution, activityId: string): Promise<Entry[]> {
  await reader.readUntil(() => reader.scheduled(activityId) !== undefined);
  await reader.loadChunks();
  return toEntries([...reader.carried, ...reader.log.slice(0, reader.scheduled(activityId)?.position)]);
}
