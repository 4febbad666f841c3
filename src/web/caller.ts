/** Who sends a request, and which runs are theirs. */
import type { Context, MiddlewareHandler } from 'hono';
import { z } from 'zod';
import type { Longhaul, RunHandle } from '../client/index.js';
import { hasLabels, type Labels, labelsProblem } from '../log/labels.js';
import { HttpError } from './errors.js';

export interface Caller {
  /** Its runs get these, and it sees no run without them. With `{}` it sees every run. */
  labels: Labels;
  context?: unknown;
  /** The name under which its decisions go on record. */
  name?: string;
}

export type Authorize = (request: Request) => Caller | undefined | null | Promise<Caller | undefined | null>;

export interface Env {
  Variables: { caller: Caller };
}

export const identify =
  (authorize: Authorize): MiddlewareHandler<Env> =>
  async (c, next) => {
    const caller = await authorize(c.req.raw);
    if (!caller) throw new HttpError(401, 'Unauthorized', 'Sign in first.');
    // A label that was left undefined by mistake would open other callers' runs.
    const problem = caller.labels ? labelsProblem(caller.labels) : 'there are none';
    if (problem) throw new Error(`The labels that authorize gave are not valid: ${problem}.`);
    c.set('caller', caller);
    await next();
  };

/** Another caller's run gets the same answer as one that does not exist. */
export async function findRun(client: Longhaul, { labels }: Caller, id: string): Promise<RunHandle> {
  const found = await client.find(id);
  if (found?.kind === 'run' && hasLabels(found.labels, labels)) return client.get(id);
  throw new HttpError(404, 'NotFound', 'There is no such run.');
}

/** Only JSON is taken, which a form on another site cannot send. */
export async function readBody<T>(c: Context<Env>, schema: z.ZodType<T>): Promise<T> {
  if (!/^application\/json\b/i.test(c.req.header('content-type') ?? '')) {
    throw new HttpError(415, 'InvalidInput', 'Send the body as application/json.');
  }
  const json = await c.req.json<unknown>().catch((error: unknown) => {
    throw error instanceof SyntaxError ? new HttpError(400, 'InvalidInput', 'The body is not JSON.') : error;
  });
  const { data, error } = schema.safeParse(json);
  if (error) throw new HttpError(400, 'InvalidInput', z.prettifyError(error));
  return data;
}
