/** The fields of what an agent's `tools` holds. Spreading can give a tool others, which nothing would read. */
import { is, type Shape } from '../common/options.js';
import { AGENT } from './reference.js';
import { type Tool, TOOL_OPTIONS, type ToolSource } from './tool.js';

const method = is.required(is.function);
const flag = is.required(is.boolean);
const number = is.required(is.number);

const TOOL_FIELDS: Shape<Tool & { subagent?: object }> = {
  kind: is.required(is.oneOf('tool')),
  name: TOOL_OPTIONS.name,
  definition: is.required(is.object),
  outputSchema: is.object,
  parse: method,
  parseContext: is.function,
  needsApproval: method,
  run: method,
  external: is.options<{ timeoutMs?: number }>({ timeoutMs: is.number }),
  idempotent: flag,
  isKeyed: is.boolean,
  onlyReads: is.function,
  parallel: flag,
  untrusted: is.boolean,
  isPublic: is.boolean,
  outbound: is.boolean,
  deferred: is.boolean,
  localFields: is.listOf(is.string),
  rateLimit: is.options<NonNullable<Tool['rateLimit']>>({ perSecond: is.required(is.positive), key: is.string }),
  onInterrupt: is.required(TOOL_OPTIONS.onInterrupt),
  timeoutMs: number,
  retry: is.required(
    is.options<Tool['retry']>({ maximumAttempts: number, initialMs: number, backoffCoefficient: number }),
  ),
  subagent: AGENT,
};

const SOURCE_FIELDS: Shape<ToolSource> = {
  kind: is.required(is.oneOf('source')),
  name: is.required(is.string),
  toolNames: is.listOf(is.string),
  list: method,
  find: method,
  close: method,
  workspace: is.object,
};

export const TOOL = is.options(TOOL_FIELDS);
export const SOURCE = is.options(SOURCE_FIELDS);
