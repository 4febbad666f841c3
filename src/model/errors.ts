import type { APIError } from '@anthropic-ai/sdk';
import { causeChain, errorMessage, explain, type RunErrorType } from '../common/errors.js';
import { hasMedia, isThinking } from '../log/content.js';
import { deliverable } from '../log/context.js';
import type { Discarded, Overflow, Retired } from '../log/entries.js';
import type { Item } from '../log/log.js';
import type { Transcript } from '../log/transcript.js';
import { sanitise } from '../settings/sanitise.js';
import { groupByMessage } from './request.js';
import { StalledError } from './stream.js';

const ABOUT_MONEY = /credit balance is too low|reached your specified (workspace )?API usage limits/i;
const MONEY_CODES = /spend_limit_reached$|^(linked_billing_required|linked_organization_billing_unavailable)$/;
const TOO_LONG = /(?:prompt|input) is too long(?:: (\d+) tokens > (\d+) maximum)?/i;
const TOO_LARGE_CODES = /^(request_json_values_limit_exceeded|request_body_too_large_after_decoding)$/;
const NO_CREDENTIALS = /Could not resolve authentication|Could not load (the default )?credentials/i;
const STATUS_OF_TYPE: Record<string, number> = {
  invalid_request_error: 400,
  authentication_error: 401,
  billing_error: 402,
  permission_error: 403,
  not_found_error: 404,
  request_too_large: 413,
  rate_limit_error: 429,
  api_error: 500,
  timeout_error: 504,
  overloaded_error: 529,
};
const BLOCK_PATH = /messages\.(\d+)\.content\.(\d+)(?:\.(?:tool_result\.)?content\.(\d+))?/g;
const UNSENDABLE_KEY = /header contains .* invalid character|ByteString/;
const NETWORK_CODES =
  /^(E(CONN|NET|HOST)[A-Z]+|EPIPE|ETIMEDOUT|ENOTFOUND|EADDRNOTAVAIL|EMFILE|EAI_\w+|UND_ERR_(SOCKET|CLOSED|\w+_TIMEOUT|RES_CONTENT_LENGTH_MISMATCH)|ERR_HTTP2_\w+)$/;
const BROKEN_OFF = /^((the )?(stream|request) ended without|Proxy response \(5\d\d\))/i;

/** By shape, since a user's client may come from another copy of the SDK. */
type Fields = Partial<Pick<APIError, 'name' | 'status' | 'type' | 'headers' | 'apiMessage' | 'errorCode' | 'details'>>;

/** A failure that waiting may cure. */
export interface Transient {
  type: 'transient';
  reason: string;
  /** How long the API asks to be left alone. */
  retryAfterMs?: number;
  /** The model is overloaded or unreachable, as opposed to limiting our rate. */
  isOutage?: boolean;
}

export function fatal(type: RunErrorType, message: string): Discarded {
  return { type: 'discarded', final: true, error: { type, message: sanitise(message) } };
}

/** What to do about a request that threw. `mayRefreshToken`: the SDK renews an expired token on the next request. */
export function judgeError(
  error: unknown,
  transcript: Transcript,
  mayRefreshToken = false,
): Transient | Discarded | Overflow | Retired {
  const fields: Fields = typeof error === 'object' && error ? error : {};
  // An error in mid-stream has a type and no status.
  const status = fields.status ?? STATUS_OF_TYPE[fields.type ?? ''];
  const message = sanitise(fields.apiMessage ?? explain(error));
  const code = fields.errorCode ?? '';
  const told = fields.headers?.get?.('x-should-retry');
  const isOutage = status === undefined || status === 408 || status >= 500;
  const retryAfterMs = readRetryAfter(fields.headers);
  const transient: Transient = { type: 'transient', reason: message, retryAfterMs, isOutage };

  if (status === undefined) return isNetworkFault(error) ? transient : judgeUnforeseen(message, fields.name);
  if (isAboutMoney(error)) return fatal('Billing', message);
  if (told === 'true' || (status === 401 && mayRefreshToken)) return transient;
  if ([408, 409, 429].includes(status) || status >= 500)
    return told === 'false' ? fatal('Unavailable', message) : transient;
  if (status === 413 || TOO_LONG.test(message) || TOO_LARGE_CODES.test(code)) return overflow(message, transcript);
  if (status === 401 || status === 403) return fatal('Authentication', message);
  if (transcript.state.container && /container/i.test(`${code} ${message}`)) {
    return { type: 'retired', reason: message, media: [], container: true };
  }
  return (status !== 404 && retire(message, fields.details, transcript)) || fatal('BadRequest', message);
}

/** An empty account or a spend cap, which no waiting cures. */
export function isAboutMoney(error: unknown): boolean {
  const { status, type, errorCode = '', apiMessage = explain(error) }: Fields = Object(error);
  return (
    (status ?? STATUS_OF_TYPE[type ?? '']) === 402 ||
    MONEY_CODES.test(errorCode ?? '') ||
    ABOUT_MONEY.test(apiMessage ?? '')
  );
}

/** The SDK calls any failure of `fetch` a connection error, also a bad certificate or URL. Its cause tells which. */
function isNetworkFault(error: unknown): boolean {
  const causes = causeChain(error) as Partial<NodeJS.ErrnoException>[];
  if (error instanceof StalledError || causes[0]?.name === 'APIConnectionTimeoutError') return true;
  if (causes.at(-1)?.name === 'APIConnectionError') return true;
  return causes.some((cause) => NETWORK_CODES.test(String(cause?.code)) || BROKEN_OFF.test(errorMessage(cause)));
}

/** An error that is not known to pass gets the few tries of any unusable reply. */
function judgeUnforeseen(message: string, name: string | undefined): Discarded {
  if (NO_CREDENTIALS.test(message) || name === 'CredentialsError') {
    return fatal('Authentication', `${message}. Set ANTHROPIC_API_KEY where the worker runs.`);
  }
  if (UNSENDABLE_KEY.test(message)) {
    const cause = 'The API key, or another header, holds a character that cannot be sent, such as a curly quote';
    return fatal('Authentication', `${cause}. Check ANTHROPIC_API_KEY where the worker runs.`);
  }
  return {
    type: 'discarded',
    error: { type: 'InvalidReply', message: `The request gave no usable reply: ${message}` },
  };
}

export function readRetryAfter(headers: Headers | undefined): number | undefined {
  const after = headers?.get?.('retry-after') ?? '';
  const asked = [Number(headers?.get?.('retry-after-ms')), Number(after) * 1000, Date.parse(after) - Date.now()];
  return asked.find((ms) => ms > 0 && Number.isFinite(ms));
}

function overflow(message: string, { state }: Transcript): Overflow {
  const [, tokens = 0, window] = TOO_LONG.exec(message)?.map((digits) => Number(digits) || undefined) ?? [];
  // After an answer the size of the context is known, so the rest of the API's count is the waiting messages'.
  const hasNewFile = state.stop === 'answer' && deliverable(state).some(hasMedia);
  const isMessageAlone = hasNewFile && tokens - state.context.tokens > (window ?? Infinity);
  return { type: 'overflow', error: { type: 'BadRequest', message }, window, ...(isMessageAlone && { final: true }) };
}

/**
 * Takes out what the API refused, if the run can do without it. Back ends word this in many ways, so failing all
 * else the suspects are the images and documents that this request was the first to hold.
 */
function retire(reason: string, details: unknown, { items, state }: Transcript): Retired | undefined {
  const hasThinking = items.some((item) => item.type === 'reply' && item.content.some(isThinking));
  if (hasThinking && /thinking`? (block|or)|`signature`/.test(reason)) return { type: 'retired', reason, media: [] };
  const turns = groupByMessage(items);
  const paths = `${reason} ${JSON.stringify(details)}`.matchAll(BLOCK_PATH);
  const named = [...paths].flatMap(([, turn, position, block]) =>
    findMedia(turns[Number(turn)]?.[Number(position)], block),
  );
  const newest = (turns.at(-1) ?? []).flatMap((item) => findMedia(item));
  const isAboutMedia = /\b(image|pdf|document)s?\b/i.test(reason);
  const all = isAboutMedia ? items.flatMap((item) => findMedia(item)) : [];
  // A task without the file that it is about would only get a wrong answer, but a conversation has to go on.
  const mayBeInMessages = isAboutMedia && named.length === 0 && (state.chat || state.step > 0);
  if (mayBeInMessages && deliverable(state).some(hasMedia))
    return { type: 'retired', reason, media: [], messages: 'waiting' };
  const media = [named, newest, all].find((suspects) => suspects.length > 0);
  if (media) return { type: 'retired', reason, media };
  const wasHeard = mayBeInMessages && items.some((item) => item.type === 'user' && hasMedia(item.text));
  return wasHeard ? { type: 'retired', reason, media: [], messages: 'heard' } : undefined;
}

function findMedia(item: Item | undefined, onlyBlock?: string): Retired['media'] {
  if (item?.type !== 'result' || typeof item.content === 'string') return [];
  const media = item.content.flatMap(({ type }, block) =>
    type === 'text' ? [] : [{ step: item.step, index: item.index, block }],
  );
  return media.filter(({ block }) => onlyBlock === undefined || block === Number(onlyBlock));
}
