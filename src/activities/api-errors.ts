import type { APIError } from '@anthropic-ai/sdk';
import { messageOf, type RunErrorType } from '../core/errors.js';
import type { Discarded, Overflow, Retired } from '../core/log.js';
import { isThinking } from '../core/log.js';
import { turnsOf } from '../core/request.js';
import type { Item } from '../core/transcript.js';
import type { Retry } from './jobs.js';
import { fatal } from './open-run.js';
import { sanitise } from './secrets.js';

const ABOUT_MONEY = /credit balance is too low|reached your specified (workspace )?API usage limits/i;
const MONEY_CODES = /spend_limit_reached$|^(linked_billing_required|linked_organization_billing_unavailable)$/;
const TOO_LONG = /(?:prompt|input) is too long(?:: \d+ tokens > (\d+) maximum)?/i;
const TOO_LARGE_CODES = /^(request_json_values_limit_exceeded|request_body_too_large_after_decoding)$/;
const NO_CREDENTIALS = /Could not resolve authentication|Could not load (the default )?credentials/i;
const STATUS_OF_TYPE: Record<string, number> = {
  invalid_request_error: 400,
  authentication_error: 401,
  billing_error: 402,
  permission_error: 403,
  not_found_error: 404,
  request_too_large: 413,
};
const MAX_BACKOFF_MS = 60_000;

/** By shape, since a user's client may come from another copy of the SDK. */
type Fields = Partial<Pick<APIError, 'name' | 'status' | 'type' | 'headers' | 'apiMessage' | 'errorCode' | 'details'>>;

interface Circumstances {
  /** What the request was made from. */
  items: Item[];
  failures: number;
  /** A token may have expired, and the SDK refreshes it on the next request. */
  usesTokens: boolean;
}

/** What to do about a request that threw. */
export function verdictOnError(
  error: unknown,
  { items, failures, usesTokens }: Circumstances,
): Retry | Discarded | Overflow | Retired {
  const fields: Fields = typeof error === 'object' && error ? error : {};
  // An error in mid-stream has a type and no status.
  const status = fields.status ?? STATUS_OF_TYPE[fields.type ?? ''];
  const message = sanitise(fields.apiMessage ?? withCause(error));
  const told = fields.headers?.get?.('x-should-retry');
  const retry: Retry = { type: 'retry', reason: message, delayMs: delayAfter(failures, fields.headers) };

  if (status === 402 || MONEY_CODES.test(fields.errorCode ?? '') || ABOUT_MONEY.test(message))
    return fatal('Billing', message);
  if (told === 'true' || (status === 401 && usesTokens && failures === 0)) return retry;
  if (NO_CREDENTIALS.test(message) || fields.name === 'CredentialsError') {
    return fatal('Authentication', `${message}. Set ANTHROPIC_API_KEY where the worker runs.`);
  }
  const isTransient = status === undefined || [408, 409, 429].includes(status) || status >= 500;
  if (isTransient) return told === 'false' ? fatal('Unavailable', message) : retry;
  if (status === 413 || TOO_LONG.test(message) || TOO_LARGE_CODES.test(fields.errorCode ?? ''))
    return overflow(message);
  const type: RunErrorType = status === 401 || status === 403 ? 'Authentication' : 'BadRequest';
  return (status === 400 && retirement(message, fields.details, items)) || fatal(type, message);
}

/** "Connection error." alone says too little. */
function withCause(error: unknown): string {
  let root = error;
  while (root instanceof Error && root.cause) root = root.cause;
  return root === error ? messageOf(error) : `${messageOf(error)} (${messageOf(root)})`;
}

function delayAfter(failures: number, headers: Headers | undefined): number {
  const after = headers?.get?.('retry-after') ?? '';
  const asked = [Number(headers?.get?.('retry-after-ms')), Number(after) * 1000, Date.parse(after) - Date.now()];
  const backOff = Math.min(MAX_BACKOFF_MS, 500 * 2 ** failures) * (0.75 + Math.random() / 4);
  return asked.find((ms) => ms > 0 && Number.isFinite(ms)) ?? backOff;
}

function overflow(message: string): Overflow {
  const window = Number(TOO_LONG.exec(message)?.[1]) || undefined;
  return { type: 'overflow', error: { type: 'BadRequest', message }, window };
}

/** Retires what the API names, if that is something the run can do without. */
function retirement(message: string, details: unknown, items: Item[]): Retired | undefined {
  const paths = [
    ...`${message} ${JSON.stringify(details)}`.matchAll(
      /messages\.(\d+)\.content\.(\d+)(?:\.(?:tool_result\.)?content\.(\d+))?/g,
    ),
  ];
  const turns = turnsOf(items);
  const named = paths.flatMap(([, turn, position, block]) => mediaOf(turns[Number(turn)]?.[Number(position)], block));
  const isAboutMedia = /\b(image|pdf|document)s?\b/i.test(message);
  const media = paths.length === 0 && isAboutMedia ? items.flatMap((item) => mediaOf(item)) : named;
  const hasThinking = items.some((item) => item.type === 'reply' && item.content.some(isThinking));
  const blamesThinking = hasThinking && /thinking`? (block|or)|`signature`/.test(message);
  return media.length > 0 || blamesThinking ? { type: 'retired', reason: message, media } : undefined;
}

function mediaOf(item: Item | undefined, onlyBlock?: string): Retired['media'] {
  if (item?.type !== 'result' || typeof item.content === 'string') return [];
  const media = item.content.flatMap(({ type }, block) =>
    type === 'text' ? [] : [{ step: item.step, index: item.index, block }],
  );
  return media.filter(({ block }) => onlyBlock === undefined || block === Number(onlyBlock));
}
