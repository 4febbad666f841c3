// Translates another provider's errors into those of the Messages API.
import { z } from 'zod';
import { causeChain, errorMessage } from '../../common/errors.js';
import { parseJson } from '../../common/json.js';

export class ProviderError extends Error {
  constructor(
    message: string,
    readonly status = 500,
    /** The server's `code` and `type`. */
    readonly codes = '',
    readonly headers: Iterable<[string, string]> = [],
  ) {
    super(message);
  }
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
/** OpenAI says so of a request that is larger than a whole minute's limit of tokens. */
const NEVER_FITS = /Request too large.*?(?:Limit (\d+), Requested (\d+)|$)/is;
const LIMIT_TOO_HIGH = /max_?\w*tokens\b.*(too large|at most|less than|range)/is;
const NO_CREDIT = /insufficient_quota|billing_hard_limit|credit_balance/;
const FORWARDED_HEADERS = ['retry-after', 'retry-after-ms', 'x-should-retry'];
const CONNECTION_CODES =
  /^(E(CONN\w+|TIMEDOUT|PIPE|AI_AGAIN|NOTFOUND|(HOST|NET)(UNREACH|DOWN)|ADDRNOTAVAIL)|UND_ERR_(SOCKET|CONNECT_TIMEOUT|PRX_CONN|RES_CONTENT_LENGTH_MISMATCH))$/;
/** Two failures have no code: a proxy that cannot reach the server, and a body that ends early. */
const CONNECTION_WORDS = /^(Proxy response \(5\d\d\)|terminated$)/;

const fields = z.object({ message: z.string(), code: z.unknown().optional(), type: z.unknown().optional() });
const wrapped = z.object({ error: fields.or(z.string().transform((message) => ({ message }))) });
// Mistral leaves the wrapper out.
const errorSchema = z.union([wrapped.transform(({ error }) => error), fields]);

/** An error inside a stream has no `status`. */
export function readError(body: string, status?: number, headers?: ProviderError['headers']): ProviderError {
  // Gemini puts its error in a list.
  const found: z.output<typeof fields> = errorSchema.safeParse([parseJson(body)].flat()[0]).data ?? { message: body };
  const codes = [found.code, found.type].map(String).join(' ');
  const known = [status, Number(found.code)].find((number) => number && number >= 400 && number < 600);
  const implied = status || found.type === 'invalid_request_error' ? 400 : 500;
  const isOutOfCredit = NO_CREDIT.test(codes + body);
  return new ProviderError(found.message.slice(0, 2000), isOutOfCredit ? 402 : (known ?? implied), codes, headers);
}

const isOverflow = ({ status, codes, message }: ProviderError) =>
  status === 429 ? NEVER_FITS.test(message) : OVERFLOW.test(`${codes} ${message}`);

/** Some servers count the reply's limit against the window. Their own limit is then lower than ours, so it is safe to use. */
export const isLimitTooHigh = (error: ProviderError): boolean =>
  isOverflow(error) || ([400, 413, 415, 422].includes(error.status) && LIMIT_TOO_HIGH.test(error.message));

export function isConnectionFailure(error: unknown): boolean {
  // `fetch` says only "fetch failed", and keeps the reason in `cause`.
  const errors = causeChain(error) as (NodeJS.ErrnoException | undefined)[];
  return errors.some((each) => CONNECTION_CODES.test(each?.code ?? '') || CONNECTION_WORDS.test(each?.message ?? ''));
}

/** An error that is neither the server's nor the connection's would recur, so it gets a status that is not retried. */
export function toProviderError(error: unknown): ProviderError {
  if (error instanceof ProviderError) {
    const needsRewording = isOverflow(error) && !error.message.startsWith('prompt is too long');
    return needsRewording ? new ProviderError(overflowMessage(error.message), 400) : error;
  }
  const reason = causeChain(error).map(errorMessage).join(': ');
  return new ProviderError(`The request to the provider failed: ${reason}`, isConnectionFailure(error) ? 500 : 400);
}

export function errorBody({ status, message }: ProviderError) {
  const type = TYPES[status] ?? (status < 500 ? 'invalid_request_error' : 'api_error');
  return { type: 'error', error: { type, message } };
}

export function errorResponse(error: ProviderError): Response {
  const headers = [...error.headers].filter(([name]) => FORWARDED_HEADERS.includes(name));
  return Response.json(errorBody(error), { status: error.status, headers });
}

function overflowMessage(message: string): string {
  const [neverFits, limit, requested] = NEVER_FITS.exec(message) ?? [];
  if (neverFits) return `prompt is too long${limit ? `: ${requested} tokens > ${limit} maximum` : ''}. ${message}`;
  const window = Number(WINDOW.exec(message)?.[1]);
  const prompt = Math.max(Number(PROMPT.exec(message)?.[1] ?? 0), window + 1);
  return window ? `prompt is too long: ${prompt} tokens > ${window} maximum` : 'prompt is too long';
}
