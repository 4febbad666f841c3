/** Finds the results that a program takes from the failed programs before it. */
import type { CallAttempt } from '../calls/attempt.js';
import { identifyCall } from '../history/calls.js';
import { getConverter } from '../history/live.js';
import { restoreResult } from '../history/results.js';
import type { Result } from '../log/entries.js';
import { apply } from '../log/fold.js';
import type { Logged } from '../log/log.js';
import { isReusable } from '../log/program.js';
import type { ToolTask } from '../log/protocol.js';
import { callAt, emptyState } from '../log/state.js';
import type { ActivityAttempt } from './attempt.js';
import type { RunLogs } from './run-logs.js';

export class Reuse {
  readonly #known = new WeakMap<Logged[], Map<string, Result[]>>();

  constructor(private readonly logs: RunLogs) {}

  /** A program's n-th call with this tool and input gets the n-th such result. */
  async recall(task: ToolTask, { client }: ActivityAttempt): ReturnType<CallAttempt['recallProgram']> {
    const { programs = [], nth = 0 } = task.reuse ?? {};
    for (const id of programs) {
      const log = await this.logs.read(client, id, true);
      const results = this.#known.get(log) ?? listReusable(log);
      this.#known.set(log, results);
      const result = results.get(identifyCall({ tool: task.name, input: task.input }))?.[nth];
      if (result) return { ...result, content: await restoreResult(getConverter(client), result) };
    }
    return undefined;
  }
}

/** The results that succeeded, by their tool and input. */
function listReusable(log: Logged[]): Map<string, Result[]> {
  const results = new Map<string, Result[]>();
  const state = emptyState();
  for (const { entry } of log) {
    const call = entry.type === 'result' && !entry.isError && !entry.held && callAt(state, entry);
    // A sub-agent that a message has reached may have answered with half of its work.
    if (call && isReusable(state.spec?.traits[call.name]) && !(call.subagent && state.inbox.length > 0)) {
      const identity = identifyCall({ tool: call.name, input: call.input });
      if (!results.get(identity)?.push(entry)) results.set(identity, [entry]);
    }
    apply(state, entry);
  }
  return results;
}
