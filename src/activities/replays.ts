import type { Client } from '@temporalio/client';
import type { CallAttempt } from '../calls/attempt.js';
import { addSubagentCalls, identifyCall, listCalls, type MadeCall } from '../history/calls.js';
import { getConverter } from '../history/live.js';
import { restoreResult } from '../history/results.js';
import { type Result, samePlace } from '../log/entries.js';
import type { Logged } from '../log/log.js';
import type { ToolTask } from '../log/protocol.js';
import { noteEdit } from '../log/transcript.js';
import type { ActivityAttempt } from './attempt.js';
import type { RunLogs } from './run-logs.js';

/** Finds the results that a dry fork takes from its origin. */
export class Replays {
  constructor(private readonly logs: RunLogs) {}

  /** The fork's n-th call with this tool and input gets the result of the origin's n-th. */
  async recall(task: ToolTask, { client, runId }: ActivityAttempt): ReturnType<CallAttempt['recallOrigin']> {
    const { origin, key, fork } = task.replay ?? {};
    if (!origin || !key || !fork) return undefined;
    const identity = identifyCall({ tool: task.name, input: task.input });
    const isSame = (call: MadeCall) => identifyCall(call) === identity;

    // Another run may have taken the id of an origin that was deleted.
    const originLog = await this.logs.read(client, origin);
    if (!originLog.some(({ entry }) => hasKey(entry, key))) return undefined;
    const recorded = (await this.#listCalls(client, origin, originLog)).filter(isSame);
    if (recorded.length === 0) return undefined;

    const made = (await this.#listCalls(client, fork, await this.logs.read(client, fork))).filter(isSame);
    const position = made.findIndex((call) => call.run === runId && samePlace(call, task));
    // A sub-agent that comes later may have been quicker.
    const turn = made.filter((call, index) => index < position || call.result).length;
    const { result, input, approvedInput } = recorded[turn] ?? {};
    if (!result || result.held || (result as Result).deniedBy) return undefined;
    const content = await restoreResult(getConverter(client), result);
    const { isError, isJson } = result;
    return { content: task.inProgram ? content : noteEdit(content, { input, approvedInput }), isError, isJson };
  }

  #listCalls(client: Client, id: string, log: Logged[]): Promise<MadeCall[]> {
    return addSubagentCalls(listCalls(id, log), async (child, { result }) =>
      this.#listCalls(client, child, await this.logs.read(client, child, !!result)),
    );
  }
}

const hasKey = (entry: Logged['entry'], key: string) =>
  entry.type === 'begun' ? entry.execution === key : entry.type === 'carried' && entry.state?.key === key;
