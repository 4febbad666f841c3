/** The run is the task, under the same id. So a task outlives this process, and nothing is stored here. */
import { ProtocolError, ProtocolErrorCode, type ServerContext } from '@modelcontextprotocol/server';
import { type DetailedTask, TasksExtension } from '@modelcontextprotocol/server/ext/tasks';
import { errorMessage } from '../../common/errors.js';
import { HttpError } from '../errors.js';
import { takeResponses, toInputRequests } from './forms.js';
import { describe, toResult } from './result.js';
import type { Runs, Standing } from './runs.js';

const POLL_MS = 2000;
const SHOWS_FORMS = 'shows forms';

export function createTasks(runs: Runs, showsForms: (context: ServerContext) => boolean): TasksExtension {
  const { isOperator } = runs.host;
  return new TasksExtension(
    {
      // The tool has started the run already, so that both kinds of client get the same errors.
      async create({ context }) {
        const startedAt = new Date().toISOString();
        const standing = { id: String(context?.id), status: 'running', startedAt } as const;
        return toTask({ ...standing, requests: [], askable: [] }, {});
      },
      get: (id, access) =>
        ifFound(async () => toTask(await runs.look(id), { isOperator, showsForms: access?.principal === SHOWS_FORMS })),
      update: async (id, responses) => (await ifFound(() => takeResponses(runs, id, responses))) !== undefined,
      cancel: async (id) => (await ifFound(() => runs.cancel(id).then(() => true))) ?? false,
    },
    // `runs` keeps callers apart. The principal is all that a store hears of a request, so it carries this instead.
    { principal: (context) => (showsForms(context) ? SHOWS_FORMS : undefined) },
  );
}

function toTask(standing: Standing, reader: Parameters<typeof toResult>[1]): DetailedTask {
  const { id, status, startedAt, endedAt, requests, askable } = standing;
  const lastUpdatedAt = endedAt ?? requests.at(-1)?.since ?? startedAt;
  const task = { taskId: id, createdAt: startedAt, lastUpdatedAt, ttlMs: null, pollIntervalMs: POLL_MS };
  // A task has only failed if the protocol has. A failed run is a result that says so.
  if (status === 'completed' || status === 'failed') {
    return { ...task, status: 'completed', result: toResult(standing, reader) };
  }
  const open = { ...task, statusMessage: describe(standing, reader) };
  if (status === 'cancelled') return { ...open, status };
  if (!reader.showsForms || askable.length === 0) return { ...open, status: 'working' };
  return { ...open, status: 'input_required', inputRequests: toInputRequests(standing) };
}

async function ifFound<T>(work: () => Promise<T>): Promise<T | undefined> {
  try {
    return await work();
  } catch (error) {
    const status = error instanceof HttpError ? error.status : 500;
    if (status === 404) return undefined;
    const code = status < 500 ? ProtocolErrorCode.InvalidParams : ProtocolErrorCode.InternalError;
    throw new ProtocolError(code, errorMessage(error));
  }
}
