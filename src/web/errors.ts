import { isNamed } from '../agent/errors.js';
import type { UsageError, UsageErrorCode } from '../common/errors.js';

const STATUSES: Record<UsageErrorCode, number> = {
  InvalidInput: 400,
  NotFound: 404,
  AlreadyExists: 409,
  AlreadyDecided: 409,
  StillOpen: 409,
  Ended: 409,
};

export class HttpError extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

/** An error that nobody foresaw may name the server's insides, so only the server's log gets it. */
export function toHttpError(error: unknown): HttpError {
  if (error instanceof HttpError) return error;
  if (isNamed(error, 'UsageError')) {
    const { code, message } = error as UsageError;
    return new HttpError(STATUSES[code], code, message);
  }
  console.error(error);
  return new HttpError(500, 'Internal', "The request failed. The server's log says why.");
}

export function toErrorResponse(error: unknown): Response {
  const { status, code, message } = toHttpError(error);
  return Response.json({ error: { code, message } }, { status });
}
