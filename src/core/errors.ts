/** A wrong call or set-up. Its message names the cause and the next step, so the command prints it without a stack. */
export class UsageError extends Error {
  override readonly name = 'UsageError';
}

export type RunErrorType =
  | 'Authentication'
  | 'Billing'
  | 'BadRequest'
  | 'Refusal'
  | 'OutputTruncated'
  | 'InvalidOutput'
  | 'InvalidReply'
  | 'BudgetExceeded'
  | 'UnknownAgent'
  | 'InvalidAgent'
  | 'InvalidInput'
  | 'Unavailable';

/** Why a run failed. */
export interface RunError {
  type: RunErrorType;
  message: string;
}

/** The message of anything that code can throw. */
export function messageOf(thrown: unknown): string {
  try {
    if (typeof thrown !== 'object' || thrown === null) return String(thrown);
    if ('message' in thrown && typeof thrown.message === 'string' && thrown.message) return thrown.message;
    return 'stack' in thrown && 'name' in thrown ? String(thrown.name) : (JSON.stringify(thrown) ?? 'unknown error');
  } catch {
    return 'an error that cannot be printed';
  }
}
