import type { Logger, LogLevel, LogMetadata } from '@temporalio/common';
import { type DestinationStream, pino } from 'pino';

/** The SDK attaches whole tasks, tokens and failures to its entries, so a field is logged only if it is named here. */
const FIELDS = {
  workflowId: 'runId',
  workflowRunId: 'executionId',
  activityType: 'activity',
  activityId: 'activityId',
  callId: 'callId',
  step: 'step',
  tool: 'tool',
  attempt: 'attempt',
  outcome: 'outcome',
  status: 'status',
  errorType: 'errorType',
  inputTokens: 'inputTokens',
  outputTokens: 'outputTokens',
  usd: 'usd',
  durationMs: 'durationMs',
  delayMs: 'delayMs',
  taskQueue: 'taskQueue',
  state: 'state',
  agents: 'agents',
};

/** The errors whose messages are ours or the SDK's, and quote no conversation. */
const PLAIN_ERRORS = /^(UsageError|ExternalStorage\w+|TransportError|DeterminismViolationError)$/;

/** JSON lines that hold ids, types and places in code, and nothing of a conversation. */
export function createLogger(destination: DestinationStream = process.stderr): Logger {
  const formatters = { level: (level: string) => ({ level }) };
  const lines = pino({ base: { pid: process.pid }, timestamp: pino.stdTimeFunctions.isoTime, formatters }, destination);
  const log = (level: LogLevel, message: string, meta: LogMetadata = {}) => {
    const method = level.toLowerCase() as Lowercase<LogLevel>;
    if (lines.isLevelEnabled(method)) lines[method](safeFields(meta), safeMessage(message, meta));
  };
  const at = (level: LogLevel) => (message: string, meta?: LogMetadata) => log(level, message, meta);
  return { log, trace: at('TRACE'), debug: at('DEBUG'), info: at('INFO'), warn: at('WARN'), error: at('ERROR') };
}

/** The SDK appends an error's message after a colon, and a parser's message quotes what it could not parse. */
function safeMessage(message: string, { error }: LogMetadata): string {
  return error === undefined ? message : message.replace(/: [^]*/, '');
}

function safeFields(meta: LogMetadata): object {
  const fields = Object.entries(FIELDS).map(([from, to]): [string, unknown] => [to, meta[from]]);
  return { ...Object.fromEntries(fields), error: 'error' in meta ? describe(meta.error) : undefined };
}

function describe(error: unknown): object {
  if (!(error instanceof Error)) return { type: typeof error };
  const { name, message, stack = '', cause, type = name, code } = error as Error & { type?: string; code?: unknown };
  const frames = stack.replace(message, '').match(/^ {4}at .*:\d+:\d+\)?$/gm) ?? [];
  return {
    type,
    code: typeof code === 'string' ? code : undefined,
    message: PLAIN_ERRORS.test(type ?? name) ? message : undefined,
    at: frames.slice(0, 3).map((frame) => frame.slice('    at '.length)),
    cause: cause instanceof Error && cause.name === 'UsageError' ? cause.message : undefined,
  };
}
