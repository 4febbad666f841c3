/** Who sends a request, and which runs are theirs. */
import type { Context, MiddlewareHandler } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { z } from 'zod';
import type { Longhaul, RunHandle, RunSummary } from '../client/index.js';
import { parseExactly } from '../common/json.js';
import { describeUnknown } from '../common/nearest.js';
import { brief } from '../common/text.js';
import { hasLabels, type Labels, labelsProblem } from '../log/labels.js';
import { HttpError } from './errors.js';

export interface Caller {
  /** Its runs get these, and it sees no run without them. With `{}` it sees every run. */
  labels: Labels;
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
export function identify(authorize: Authorize, maxSize: number): MiddlewareHandler<Env> {
  const tooLarge = () => Promise.reject(new HttpError(413, 'TooLarge', `A body may have ${maxSize} bytes. Send less.`));
  const limit = bodyLimit({ maxSize, onError: tooLarge });
  return (c, next) => {
    const request = c.req.raw;
    if (request.body) c.req.raw = request.clone();
    return limit(c, async () => {
      c.set('caller', await findCaller(authorize, request));
      await next();
      if (!c.res.headers.has('cache-control')) c.res.headers.set('cache-control', 'no-store');
    });
  };
}

async function findCaller(authorize: Authorize, request: Request): Promise<Caller> {
  let caller;
  try {
    caller = await authorize(request);
  } catch (cause) {
    throw new Error('authorize has thrown.', { cause });
  }
  if (!caller) throw new HttpError(401, 'Unauthorized', 'Sign in first.');
  // A label that was left undefined by mistake would open other callers' runs.
  const problem = caller.labels ? labelsProblem(caller.labels) : 'there are none';
  if (problem) throw new Error(`The labels that authorize gave are not valid: ${problem}.`);
  return caller;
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
  const found = await client.find(id);
  const isOwn = found?.kind === 'run' && hasLabels(found.labels, caller.labels);
  if (isOwn && (!found.isExperiment || seesExperiments(caller))) return found;
  throw new HttpError(404, 'NotFound', 'There is no such run.');
}

export const findRun = async (client: Longhaul, caller: Caller, id: string): Promise<RunHandle> =>
  client.get((await findSummary(client, caller, id)).id);

/** A parameter that is empty counts as left out. */
export const readQuery = <T>(c: Context<Env>, schema: z.ZodType<T>): T =>
  parse(schema, Object.fromEntries(Object.entries(c.req.query()).filter(([, value]) => value)));

/** Only JSON is taken, which a form on another site cannot send. */
export async function readBody<T>(c: Context<Env>, schema: z.ZodType<T>): Promise<T> {
  if (!/^application\/json\b/i.test(c.req.header('content-type') ?? '')) {
    throw new HttpError(415, 'InvalidInput', 'Send the body as application/json.');
  }
  const json = await c.req
    .text()
    .then(parseExactly)
    .catch((error: unknown) => {
      throw error instanceof SyntaxError ? new HttpError(400, 'InvalidInput', 'The body is not JSON.') : error;
    });
  return parse(schema, json);
}

function parse<T>(schema: z.ZodType<T>, value: unknown): T {
  const { data, error } = schema.safeParse(value);
  const [unknown] = error?.issues.flatMap((issue) => (issue.code === 'unrecognized_keys' ? issue.keys : [])) ?? [];
  if (unknown !== undefined && schema instanceof z.ZodObject) {
    const problem = describeUnknown('field', '', brief(unknown, 60), Object.keys(schema.shape));
    throw new HttpError(400, 'InvalidInput', `In the body, ${problem}`);
  }
  if (error) throw new HttpError(400, 'InvalidInput', z.prettifyError(error));
  return data;
}
