import { type Duration, msToNumber } from '@temporalio/common/time';
import type { Schema } from '../../agent/schema.js';
import { defineTool, KNOWN_BODY, type Tool, TOOL_OPTIONS, type ToolOptions } from '../../agent/tool.js';
import { is, withoutUndefined } from '../../common/options.js';

type GuardOption = 'untrusted' | 'outbound' | 'rateLimit';

/** What every built-in lets its user change. */
export type Overrides<S extends Schema> = Partial<
  Pick<
    ToolOptions<S>,
    'name' | 'description' | 'needsApproval' | 'onInterrupt' | 'timeout' | 'retry' | 'deferred' | GuardOption
  >
>;

const { onInterrupt, timeout, retry, untrusted, outbound, rateLimit } = TOOL_OPTIONS;

export const OVERRIDES = {
  name: is.string,
  description: is.string,
  needsApproval: is.either(is.boolean, is.function),
  onInterrupt,
  timeout,
  retry,
  untrusted,
  outbound,
  rateLimit,
  deferred: is.boolean,
};

/** A path, or a function of the run's context that gives one. */
export const PLACE = is.either(is.filled, is.function);

/** An override that is `undefined` keeps the default, so that an unset variable cannot switch approval off. */
export function builtIn<S extends Schema>(
  overrides: Overrides<S>,
  { isPublic, localFields, ...defaults }: ToolOptions<S> & Pick<Tool, 'isPublic' | 'localFields'>,
): Tool {
  const known = { defaults, fields: withoutUndefined({ isPublic, localFields }) };
  const options = { ...defaults, ...withoutUndefined(overrides), [KNOWN_BODY]: known };
  return defineTool(options);
}

/** A tool that times itself out can tell the model what it left behind. Its attempt must then time out later. */
export function ownTimeout(timeout: Duration): { ms: number; text: string; attemptMs: number } {
  const ms = msToNumber(timeout);
  return { ms, text: `${ms / 1000} s`, attemptMs: ms + 10_000 };
}
