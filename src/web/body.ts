/** Reads what a request brings, and refuses what is too large or has the wrong shape. */
import type { Context } from 'hono';
import { z } from 'zod';
import { isDeeperThan, parseExactly } from '../common/json.js';
import { describeUnknown } from '../common/nearest.js';
import { brief } from '../common/text.js';
import { HttpError } from './errors.js';

/** Much deeper JSON would overflow the stack of whatever walks it. */
const MAX_DEPTH = 200;

/** The same request, whose body fails once it has passed the limit. */
export function limitBody(request: Request, maxBytes: number): Request {
  const { url, method, headers, signal, body } = request;
  if (!body) return request;
  const tooLarge = () => new HttpError(413, 'TooLarge', `A body may have ${maxBytes} bytes. Send less.`);
  if (headers.has('content-length') && !headers.has('transfer-encoding')) {
    if (Number(headers.get('content-length')) > maxBytes) throw tooLarge();
    return request;
  }
  let bytes = 0;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform: (chunk, next) => ((bytes += chunk.length) > maxBytes ? next.error(tooLarge()) : next.enqueue(chunk)),
  });
  return new Request(url, { method, headers, signal, body: body.pipeThrough(counter), duplex: 'half' });
}

/** A parameter that is empty counts as left out. */
export const readQuery = <T>(c: Context, schema: z.ZodType<T>): T =>
  parse(schema, Object.fromEntries(Object.entries(c.req.query()).filter(([, value]) => value)));

/** Only JSON is taken, which a form on another site cannot send. */
export async function readBody<T>(c: Context, schema: z.ZodType<T>, read = () => c.req.text()): Promise<T> {
  if (!/^application\/json\b/i.test(c.req.header('content-type') ?? '')) {
    throw new HttpError(415, 'InvalidInput', 'Send the body as application/json.');
  }
  const json = await read()
    .then(parseExactly)
    .catch((error: unknown) => {
      throw error instanceof SyntaxError ? new HttpError(400, 'InvalidInput', 'The body is not JSON.') : error;
    });
  if (isDeeperThan(MAX_DEPTH, json)) {
    throw new HttpError(400, 'InvalidInput', `The body is nested more than ${MAX_DEPTH} deep. Flatten it.`);
  }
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
