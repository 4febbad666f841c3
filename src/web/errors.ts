import { isNamed } from '../agent/errors.js';
import { errorMessage, type UsageError, type UsageErrorCode } from '../common/errors.js';
import { isTransient } from '../history/live.js';
import { redactMessage } from './redact.js';

const STATUSES: Record<UsageErrorCode, number> = {
  InvalidInput: 400,
  NotFound: 404,
  AlreadyExists: 409,
  AlreadyDecided: 409,
  Changed: 409,
  StillOpen: 409,
  Ended: 409,
};

export class HttpError extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
    readonly headers?: Record<string, string>,
  ) {
    super(message);
  }
}

export const noSuchRoute = (): HttpError => new HttpError(404, 'NotFound', 'There is no such route.');

export const unavailable = (): HttpError =>
  new HttpError(503, 'Unavailable', 'The service that keeps the runs does not answer. Try again in a moment.');

export function toOperatorError(error: unknown): HttpError {
  if (error instanceof HttpError) return error;
  if (isNamed(error, 'UsageError')) {
    const { code, message } = error as UsageError;
    return new HttpError(STATUSES[code], code, message);
  }
  if (isTransient(error)) return unavailable();
  console.error(error);
  return new HttpError(500, 'Internal', errorMessage(error));
}

/** An error that nobody foresaw may name the server's insides, so only the server's log gets it. */
export function toHttpError(error: unknown): HttpError {
  const { status, code, message, headers } = toOperatorError(error);
  return new HttpError(
    status,
    code,
    status === 500 ? "The request failed. The server's log says why." : redactMessage(message),
    headers,
  );
}

export const toResponse = ({ status, code, message, headers }: HttpError): Response =>
  Response.json({ error: { code, message } }, { status, headers });
