import type { Client } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import type { DryAttempt } from '../calls/dry.js';
import { addSubagentCalls, identifyCall, listCalls, type MadeCall, readLog } from '../history/calls.js';
import { getConverter, isTransient } from '../history/live.js';
import { RunReader } from '../history/reader.js';
import { readWhole } from '../history/results.js';
import { joinText, type ResultContent } from '../log/content.js';
import { samePlace } from '../log/entries.js';
import type { Logged, ResultItem } from '../log/log.js';
import type { ToolTask } from '../log/protocol.js';
import { noteEdit } from '../log/transcript.js';
import type { ActivityAttempt } from './attempt.js';
import { jsonLength } from './logs.js';

const CACHE_BYTES = 96e6;

/** Finds the results that a dry fork takes from its origin. Its readers keep their place, so no event is read twice. */
export class Replays {
  readonly #runs = new LRUCache<string, { reader: RunReader; log: Logged[]; hasEnded: boolean }>({
    maxSize: CACHE_BYTES,
    // However long a fork and its origin are, both stay.
    sizeCalculation: ({ log }) =>
      Math.min(
        log.reduce((sum, { entry }) => sum + jsonLength(entry) + 200, 1000),
        CACHE_BYTES / 4,
      ),
  });

  /** The fork's n-th call with this tool and input gets the result of the origin's n-th. */
  async recall(task: ToolTask, { client, runId }: ActivityAttempt): ReturnType<DryAttempt['recallOrigin']> {
    const { origin, key, fork } = task.replay ?? {};
    if (!origin || !key || !fork) return undefined;
    const identity = identifyCall({ tool: task.name, input: task.input });
    const isSame = (call: MadeCall) => identifyCall(call) === identity;

    // Another run may have taken the id of an origin that was deleted.
    const originLog = await this.#readLog(client, origin);
    if (!originLog.some(({ entry }) => hasKey(entry, key))) return undefined;
    const recorded = (await this.#listCalls(client, origin, originLog)).filter(isSame);
    if (recorded.length === 0) return undefined;

    const made = (await this.#listCalls(client, fork, await this.#readLog(client, fork))).filter(isSame);
    const position = made.findIndex((call) => call.run === runId && samePlace(call, task));
    // A sub-agent that comes later may have been quicker.
    const turn = made.filter((call, index) => index < position || call.result).length;
    const { result, approvedInput } = recorded[turn] ?? {};
    if (!result || result.held) return undefined;
    return { content: noteEdit(await restore(client, result), approvedInput), isError: result.isError };
  }

  #listCalls(client: Client, id: string, log: Logged[]): Promise<MadeCall[]> {
    return addSubagentCalls(listCalls(id, log), async (child, { result }) =>
      this.#listCalls(client, child, await this.#readLog(client, child, !!result)),
    );
  }

  async #readLog(client: Client, id: string, hasEnded = false): Promise<Logged[]> {
    const known = this.#runs.get(id);
    if (known?.hasEnded && hasEnded) return known.log;
    const reader = known?.reader ?? new RunReader(client, id);
    const log = await readLog(reader);
    this.#runs.set(id, { reader, log, hasEnded });
    return log;
  }
}

const hasKey = (entry: Logged['entry'], key: string) =>
  entry.type === 'begun' ? entry.execution === key : entry.type === 'carried' && entry.state?.key === key;

/** The result as its tool gave it, so that the fork stores a copy of its own. If that is lost, what the model saw. */
async function restore(client: Client, result: ResultItem): Promise<ResultContent> {
  const { content } = result;
  const whole = await readWhole(getConverter(client), result).catch((error: unknown) => {
    if (isTransient(error)) throw error;
    return content;
  });
  if (whole === content || typeof content === 'string') return whole;
  return [{ type: 'text', text: joinText(whole) }, ...content.filter(({ type }) => type !== 'text')];
}
