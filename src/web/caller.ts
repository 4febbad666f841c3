/** Who sends a request, and which runs are theirs. */
import type { Context, MiddlewareHandler } from 'hono';
import type { Longhaul, RunHandle, RunSummary } from '../client/index.js';
import { hasLabels, type Labels, labelsProblem } from '../log/labels.js';
import { limitBody } from './body.js';
import { HttpError } from './errors.js';

export interface Caller {
  /** Its runs get these, and it sees no run without them. With `{}` it sees every run. */
  labels: Labels;
  /** The context of the runs that it starts. */
  context?: unknown;
  /** The name under which its decisions go on record. */
  name?: string;
  /** The tools whose calls it may approve, reject or answer, or `true` for all. Default: none but `ask_user`. */
  approves?: boolean | readonly string[];
}

export type Authorize = (request: Request) => Caller | undefined | null | Promise<Caller | undefined | null>;

export interface Env {
  Variables: { caller: Caller };
}

/** The limit comes first, and the routes read a copy of the body, because `authorize` may read it too. */
export const identify =
  (authorize: Authorize, maxBytes: (c: Context) => number): MiddlewareHandler<Env> =>
  async (c, next) => {
    const request = limitBody(c.req.raw, maxBytes(c));
    if (request.body) c.req.raw = request.clone();
    c.set('caller', await findCaller(authorize, request));
    // A copy that nobody reads would keep the whole body in memory.
    request.body?.cancel().catch(() => 'authorize has read it');
    await next();
    if (!c.res.headers.has('cache-control')) c.res.headers.set('cache-control', 'no-store');
  };

async function findCaller(authorize: Authorize, request: Request): Promise<Caller> {
  let caller;
  try {
    caller = await authorize(request);
  } catch (cause) {
    throw cause instanceof HttpError ? cause : new Error('authorize has thrown.', { cause });
  }
  if (!caller) throw new HttpError(401, 'Unauthorized', 'Sign in first.');
  // A label that was left undefined by mistake would open other callers' runs.
  const problem = caller.labels ? labelsProblem(caller.labels) : 'there are none';
  if (problem) throw new Error(`The labels that authorize gave are not valid: ${problem}.`);
  const approves = caller.approves ?? false;
  if (typeof approves !== 'boolean' && !Array.isArray(approves)) {
    throw new Error("The approves that authorize gave must be true, or an array of tools' names.");
  }
  return { ...caller, approves };
}

/** The name for the record. Without one, the client would take that of the server's own user. */
export const nameOf = ({ name, labels }: Caller): string =>
  name ||
  Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .join(' ') ||
  'an HTTP caller';

/** A fork has its origin's labels, so that erasing a user finds it. But it is the operator's. */
export const seesExperiments = ({ labels }: Caller): boolean => Object.keys(labels).length === 0;

/** Another caller's run gets the same answer as one that does not exist. */
export async function findSummary(client: Longhaul, caller: Caller, id: string): Promise<RunSummary> {
  // Temporal refuses an empty id or half a character, which would pass for a fault of ours.
  const found = id && id.isWellFormed() ? await client.find(id) : undefined;
  const isOwn = found?.kind === 'run' && hasLabels(found.labels, caller.labels);
  if (isOwn && (!found.isExperiment || seesExperiments(caller))) return found;
  throw new HttpError(404, 'NotFound', 'There is no such run.');
}

export const findRun = async (client: Longhaul, caller: Caller, id: string): Promise<RunHandle> =>
  client.get((await findSummary(client, caller, id)).id);
