import type { Logger, LogLevel, LogMetadata } from '@temporalio/common';
import { type DestinationStream, pino } from 'pino';
import { checkArgument, is } from '../../common/options.js';

/** The SDK attaches whole tasks, tokens and failures to its entries, so a field is logged only if it is named here. */
const WORK_FIELDS = ['workflowId', 'workflowRunId', 'activityType', 'activityId', 'callId', 'step', 'tool', 'attempt'];
const RESULT_FIELDS = ['outcome', 'status', 'errorType', 'inputTokens', 'outputTokens', 'usd', 'durationMs', 'delayMs'];
const FIELDS = [...WORK_FIELDS, ...RESULT_FIELDS, 'taskQueue', 'state', 'agents'];
const RENAMED: Record<string, string> = { workflowId: 'runId', workflowRunId: 'executionId', activityType: 'activity' };

/** The messages of these errors are ours or the SDK's, and quote no conversation. */
const PLAIN_ERRORS = /^(UsageError|ExternalStorage\w+|TransportError|DeterminismViolationError)$/;

/** Logs JSON lines that hold ids, types and places in code, and nothing of a conversation. */
export function createLogger(destination: DestinationStream = process.stderr): Logger {
  checkArgument('createLogger()', 'its argument', destination, is.having('write', 'a stream to write to'));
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
  const fields = FIELDS.map((name): [string, unknown] => [RENAMED[name] ?? name, meta[name]]);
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
