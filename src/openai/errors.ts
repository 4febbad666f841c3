// A Chat Completions server's errors as the Messages API would have put them.
import { messageOf } from '../core/errors.js';

interface ChatError {
  message: string;
  /** Absent for an error inside a stream. */
  status?: number;
  code?: unknown;
  type?: unknown;
  headers?: Headers;
}

const TYPES: Record<number, string> = {
  401: 'authentication_error',
  402: 'billing_error',
  403: 'permission_error',
  404: 'not_found_error',
  413: 'request_too_large',
  429: 'rate_limit_error',
};

const OVERFLOW =
  /context_length_exceeded|exceed_context_size|maximum (context|prompt|model) length|(prompt|input) is too long|(exceeds?|greater than|overflows)[^.]* context|context (length|size|window)[^.]* exceeded|input token count.* exceeds|reduce the length of the messages/i;
const WINDOW = /(?:context|prompt|model) (?:length|size|window)(?: is| of)?(?: only)? \(?(\d+)/i;
const PROMPT = /(?:resulted in|requested(?: about)?|has|contains(?: at least)?|request \() ?(\d+)(?: input)? tokens/i;
const NO_CREDIT = /insufficient_quota|billing_hard_limit|credit_balance/;
const FORWARDED_HEADERS = ['retry-after', 'retry-after-ms', 'x-should-retry'];

const wordsOf = ({ code, type, message }: ChatError) => [code, type, message].map(String).join(' ');

export const isOverflow = (error: ChatError) => error.status !== 429 && OVERFLOW.test(wordsOf(error));

export function errorBody(status: number, error: unknown) {
  const type = TYPES[status] ?? (status < 500 ? 'invalid_request_error' : 'api_error');
  return { type: 'error', error: { type, message: messageOf(error).replace(/^\d{3} /, '') } };
}

export function errorResponse(error: ChatError): Response {
  if (isOverflow(error)) return Response.json(errorBody(400, overflowMessage(error.message)), { status: 400 });
  const status = NO_CREDIT.test(wordsOf(error)) ? 402 : statusOf(error);
  const headers = [...(error.headers ?? [])].filter(([name]) => FORWARDED_HEADERS.includes(name));
  return Response.json(errorBody(status, error), { status, headers });
}

function statusOf({ status, code }: ChatError): number {
  return [status, Number(code)].find((number) => number && number >= 400 && number < 600) ?? 500;
}

function overflowMessage(message: string): string {
  const window = Number(WINDOW.exec(message)?.[1]);
  const prompt = Math.max(Number(PROMPT.exec(message)?.[1] ?? 0), window + 1);
  return window ? `prompt is too long: ${prompt} tokens > ${window} maximum` : 'prompt is too long';
}
