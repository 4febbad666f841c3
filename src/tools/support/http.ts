import { RetryableError, ToolError } from '../../agent/errors.js';
import { errorMessage } from '../../common/errors.js';

/** Only a busy or broken server may answer differently next time. */
export function statusError(status: number, message: string): Error {
  return status === 408 || status === 429 || status >= 500 ? new RetryableError(message) : new ToolError(message);
}

/** `fetch` says only "fetch failed", and keeps the reason in `cause`. */
export function networkError(host: string, thrown: unknown): Error {
  const cause = (thrown as Error).cause ?? thrown;
  if (cause instanceof ToolError) return cause;
  const reason = (cause as AggregateError).errors?.[0] ?? cause;
  return new RetryableError(`The request to ${host} failed: ${errorMessage(reason)}.`, { cause });
}
