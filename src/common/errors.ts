export type UsageErrorCode =
  'InvalidInput' | 'NotFound' | 'AlreadyExists' | 'AlreadyDecided' | 'Changed' | 'StillOpen' | 'Ended';

/** A wrong call or set-up. Its message names the cause and the next step, so the command prints it without a stack. */
export class UsageError extends Error {
  override readonly name = 'UsageError';
  readonly code: UsageErrorCode;

  constructor(message?: string, options?: ErrorOptions & { code?: UsageErrorCode }) {
    super(message, options);
    this.code = options?.code ?? 'InvalidInput';
  }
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
  | 'Unverified'
  | 'Stuck'
  /** Only of a program's own run. Its parent's model gets an error result. */
  | 'ProgramFailed'
  | 'UnknownAgent'
  | 'InvalidAgent'
  | 'InvalidInput'
  | 'Unavailable'
  | 'Internal'
  /** Only in lists, for a batch that has completed although some of its runs have not. */
  | 'RunsFailed';

/** Why a run failed. */
export interface RunError {
  type: RunErrorType;
  message: string;
  /** Present if it is a daily budget that is spent: the label by which runs share that, and this run's value. */
  daily?: { per?: string; value?: string };
}

/** The message of anything that code can throw. */
export function errorMessage(thrown: unknown): string {
  try {
    if (typeof thrown !== 'object' || thrown === null) return String(thrown);
    if ('message' in thrown && typeof thrown.message === 'string' && thrown.message) return thrown.message;
    return 'stack' in thrown && 'name' in thrown ? String(thrown.name) : (JSON.stringify(thrown) ?? 'unknown error');
  } catch {
    return 'an error that cannot be printed';
  }
}

/** An error and its causes, outermost first. */
export function causeChain(thrown: unknown): unknown[] {
  const chain = [thrown];
  try {
    for (let error = thrown; typeof error === 'object' && error && chain.length < 8;) {
      const { cause, errors } = error as Partial<AggregateError>;
      error = cause ?? errors?.[0];
      if (error !== undefined) chain.push(error);
    }
  } catch {
    // Code can throw a proxy whose every property throws.
  }
  return chain;
}

/** The message with those of its causes, since "fetch failed" alone says too little. */
export function explain(thrown: unknown): string {
  const [message = '', ...causes] = new Set(causeChain(thrown).map(errorMessage));
  const news = causes.filter((cause) => !message.includes(cause));
  return news.length > 0 ? `${message} (${news.join(': ')})` : message;
}
