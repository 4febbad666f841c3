import { randomUUID } from 'node:crypto';
import type { ToolContext } from '../agent/tool.js';
import { UsageError } from '../common/errors.js';
import { checkOptions, is, withoutUndefined } from '../common/options.js';
import { freshId } from './script.js';

/** The second argument of a tool's `run`, for a test that calls it directly. */
export function toolContext<Context = undefined>(given: Partial<ToolContext<Context>> = {}): ToolContext<Context> {
  checkOptions('toolContext()', given as Partial<ToolContext>, {
    context: is.anything,
    runId: is.string,
    callId: is.string,
    idempotencyKey: is.string,
    attempt: is.count,
    signal: is.signal,
    progress: is.function,
    wholeResult: is.function,
    inProgram: is.boolean,
    files: is.object,
    listDefinitions: is.function,
  });
  return {
    context: undefined as Context,
    runId: 'test',
    callId: freshId('toolu'),
    idempotencyKey: randomUUID(),
    attempt: 1,
    signal: new AbortController().signal,
    progress: () => {},
    wholeResult: () => Promise.reject(new UsageError('There is no earlier result. Give toolContext a wholeResult.')),
    ...withoutUndefined(given),
  };
}
