import { randomUUID } from 'node:crypto';
import type { ToolContext } from '../agent/tool.js';
import { UsageError } from '../common/errors.js';
import { freshId } from './script.js';

/** The second argument of a tool's `run`, for a test that calls it directly. */
export function toolContext<Context = undefined>(given: Partial<ToolContext<Context>> = {}): ToolContext<Context> {
  return {
    context: undefined as Context,
    runId: 'test',
    callId: freshId('toolu'),
    idempotencyKey: randomUUID(),
    attempt: 1,
    signal: new AbortController().signal,
    progress: () => {},
    wholeResult: () => Promise.reject(new UsageError('There is no earlier result. Give toolContext a wholeResult.')),
    ...given,
  };
}
