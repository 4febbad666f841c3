import type Anthropic from '@anthropic-ai/sdk';
import { type Duration, msToNumber } from '@temporalio/common/time';
import type { z } from 'zod';
import { MAX_TIMER_MS } from '../common/deadline.js';
import { errorMessage, UsageError } from '../common/errors.js';
import { checkOptions, is, type Shape } from '../common/options.js';
import type { Reads } from '../log/marks.js';
import type { JsonSchema } from '../log/spec.js';
import {
  createParser,
  rootProblem,
  type Schema,
  SCHEMA,
  type StandardSchema,
  toJsonSchema,
  toResultSchema,
  ZOD_SCHEMA,
} from './schema.js';
import { resolveSpread, withOrigin } from './spread.js';
import type { OpenFiles, Workspace } from './workspace.js';

export interface ToolContext<Context = unknown> {
  /** What the run was started with. The model never sees it. */
  context: Context;
  callId: string;
  runId: string;
  /** The same on every attempt of this call, and when the model repeats it after an interruption. */
  idempotencyKey: string;
  /** Attempts count from 1, and those that crashed count too. */
  attempt: number;
  /** Aborts when the run is cancelled or the attempt times out. */
  signal: AbortSignal;
  /** Tells whoever follows the run what the call is doing. */
  progress: (text: string) => void;
  /** The whole text of an earlier result in this run, by `CALL` or `STEP:CALL`. */
  wholeResult: (call: string) => Promise<string>;
  /** A program has made the call, and takes a result of any size. */
  inProgram?: boolean;
  /** For the tools of `workspace()` alone. */
  files?: OpenFiles;
  /** The definitions of the run's tools, as they were when it started or was resumed. */
  listDefinitions?: () => Promise<Anthropic.ToolUnion[]>;
}

type ToolInput<S extends Schema> = S extends z.core.$ZodType
  ? z.output<S>
  : S extends StandardSchema<infer Output>
    ? Output
    : Record<string, unknown>;

export interface RateLimit {
  /** May be below 1: `1 / 60` is one call a minute. */
  perSecond: number;
}

export interface ToolOptions<S extends Schema = Schema, Context = unknown, Result = unknown, ContextSchema = unknown> {
  /** 1 to 64 letters, digits, `_` or `-`. */
  name: string;
  /** Tells the model what the tool does, and when to use it. */
  description: string;
  /** A zod 4 object, a JSON Schema, or a Standard Schema that gives one. The model's input is checked against it. */
  inputSchema: S;
  /** Tells a model that writes a program what the tool returns. Results are not checked against it. */
  outputSchema?: Schema;
  /** What the tool needs of the run's context. It types `context`, and is checked before each call. */
  context?: z.ZodType<Context> & ContextSchema;
  /** The body, which runs in the worker. For an external tool it only starts the outside work, and is optional. */
  run?(input: ToolInput<S>, context: ToolContext<Context>): Result;
  /** The call's result comes from outside, by `run.answer()`. At the timeout the model gets an error result. */
  external?: boolean | { timeout?: Duration };
  /** Whether it is safe to run again. With `'byKey'`, only under the same `idempotencyKey`, so not in a fork. Default `false`. */
  idempotent?: boolean | 'byKey';
  /** Whether its calls may overlap others in a reply. Default: whether `idempotent` is `true`. */
  parallel?: boolean;
  /** What follows an attempt whose outcome is unknown: tell the model (the default), or ask a person. */
  onInterrupt?: 'report' | 'ask';
  /** Whether a call waits for a person. A function gets the checked input, and a throw means yes. Default `false`. */
  needsApproval?: boolean | ((input: ToolInput<S>, run: { context: Context }) => boolean | Promise<boolean>);
  /** Outsiders can write its results, as with a web page or an inbox. Any other tool's results count as private. */
  untrusted?: boolean;
  /** Its input goes to a place that the model chooses, such as a URL or an address. */
  outbound?: boolean;
  /** Its definition stays out of the model's context until the model finds it with `search_tools`. */
  deferred?: boolean;
  /** How often its tries may begin, in all runs and workers together. Waiting uses up neither timeout nor tries. */
  rateLimit?: RateLimit;
  /** The time limit for one attempt. Default 10 minutes. */
  timeout?: Duration;
  /** Default: 3 attempts, after 1 s and 2 s. It counts throws and timeouts, and not crashes. */
  retry?: { maximumAttempts?: number; initialInterval?: Duration; backoffCoefficient?: number };
}

export interface Tool<Input = unknown, Context = unknown, Result = unknown> {
  kind: 'tool';
  name: string;
  /** What the model is sent. */
  definition: Anthropic.ToolUnion;
  outputSchema?: JsonSchema;
  parse(input: unknown): Promise<unknown>;
  parseContext?: (context: unknown) => Promise<unknown>;
  needsApproval(input: Input, run: { context: Context }): boolean | Promise<boolean>;
  run(input: Input, context: ToolContext<Context>): Result;
  external?: { timeoutMs?: number };
  idempotent: boolean;
  /** It has an effect for each new `idempotencyKey`. */
  isKeyed?: boolean;
  /** Picks out the calls that change nothing, which count as idempotent although the tool is not. */
  onlyReads?(input: Input): boolean;
  parallel: boolean;
  untrusted?: boolean;
  /** Its results are neither private nor an outsider's words. */
  isPublic?: boolean;
  outbound?: boolean;
  deferred?: boolean;
  /** The fields of an outbound tool's input that never leave the worker. */
  localFields?: string[];
  /** Tools with the same `key` share the limit. Default: the tool's name. */
  rateLimit?: RateLimit & { key?: string };
  onInterrupt: 'report' | 'ask';
  timeoutMs: number;
  retry: { maximumAttempts: number; initialMs: number; backoffCoefficient: number };
}

/** A tool with a `context` schema gets what that makes, such as a `Date`. Any other gets JSON. */
export type ParsesContext = Required<Pick<Tool, 'parseContext'>>;

/** Tools that are known only at run time, such as an MCP server's. */
export interface ToolSource {
  kind: 'source';
  name: string;
  /** The names of its tools, if they are fixed. Otherwise each begins with the source's name and `__`. */
  toolNames?: string[];
  /** Is called once in each run. A notice says which tool was left out, and why. */
  list(): Promise<{ tools: Tool[]; notices: string[] }>;
  /** Finds a tool that `list` gave, perhaps in another process. For another source's name it must return quickly. */
  find(name: string): Promise<Tool | undefined>;
  close(): Promise<void>;
  workspace?: Workspace;
}

/** A back end whose model wrote arguments that are not a JSON object passes their text under this key. */
export const UNPARSED_INPUT = 'unparsed_arguments_text';

/** A built-in's options say under this key what is known of its body. A copy with another `run` loses that. */
export const KNOWN_BODY = Symbol.for('longhaul.knownBody');

const MAX_WAIT_MS = 100 * 365 * 86_400_000;

export const TOOL_NAME = /^[a-zA-Z0-9_-]{1,64}$/;

export const NAME = is.kind<string>(
  '1 to 64 letters, digits, "_" or "-"',
  (name) => typeof name === 'string' && TOOL_NAME.test(name),
);

export const TOOL_OPTIONS: Shape<ToolOptions> = {
  name: is.required(NAME),
  description: is.required({ ...is.string, expected: 'a string that tells the model when to use the tool' }),
  inputSchema: is.required(SCHEMA),
  outputSchema: SCHEMA,
  context: ZOD_SCHEMA,
  run: is.function,
  external: is.either(is.boolean, is.options<{ timeout?: Duration }>({ timeout: is.duration })),
  idempotent: is.either(is.boolean, is.oneOf('byKey')),
  parallel: is.boolean,
  onInterrupt: is.oneOf('report', 'ask'),
  needsApproval: is.either(is.boolean, is.function),
  untrusted: is.boolean,
  outbound: is.boolean,
  deferred: is.boolean,
  rateLimit: is.options<RateLimit>({ perSecond: is.required(is.positive) }),
  timeout: is.duration,
  retry: is.options<NonNullable<ToolOptions['retry']>>({
    maximumAttempts: is.limit,
    initialInterval: is.duration,
    backoffCoefficient: is.atLeast(1),
  }),
};

/** Names the tool or the agent that a message is about. */
export const nameDefinition = (kind: 'Tool' | 'Agent', options?: { name?: unknown }): string =>
  typeof options?.name === 'string' ? `${kind} ${JSON.stringify(options.name)}` : `define${kind}()`;

export function defineTool<S extends Schema, Context = unknown, Result = unknown, ContextSchema = unknown>(
  given: ToolOptions<S, Context, Result, ContextSchema>,
): Tool<ToolInput<S>, Context, Result> & (unknown extends ContextSchema ? unknown : ParsesContext) {
  const options = resolveSpread(given);
  const title = nameDefinition('Tool', options);
  checkOptions(title, options as ToolOptions, TOOL_OPTIONS);
  try {
    return withOrigin(buildTool(options), options) as Tool<ToolInput<S>, Context, Result> & ParsesContext;
  } catch (error) {
    throw new UsageError(`${title}: ${errorMessage(error)}.`, { cause: error });
  }
}

function buildTool<S extends Schema, Context, Result>(
  options: ToolOptions<S, Context, Result>,
): Tool<ToolInput<S>, Context, Result> {
  const { name, description, external, onInterrupt = 'report', needsApproval = false, retry } = options;
  // An external tool without a body does nothing that could be repeated.
  const { idempotent = !options.run } = options;
  const timeoutMs = msToNumber(options.timeout ?? '10 minutes');
  check(!!options.run || !!external, 'it needs a run function');
  check(timeoutMs > 0 && timeoutMs <= MAX_TIMER_MS, 'its timeout must be above 0 and at most 24 days');
  const known = Reflect.get(options, KNOWN_BODY) as { defaults: { run?: unknown }; fields: object } | undefined;
  return {
    ...(known?.defaults.run === options.run && known?.fields),
    kind: 'tool',
    name,
    definition: { name, description, input_schema: toInputSchema(options.inputSchema) },
    ...(options.outputSchema && { outputSchema: toResultSchema(options.outputSchema) }),
    parse: createParser(options.inputSchema),
    parseContext: options.context && createParser(options.context),
    needsApproval: (input, run) => (typeof needsApproval === 'function' ? needsApproval(input, run) : needsApproval),
    run: (input, context) => options.run?.(input, context) as Result,
    external: external ? { timeoutMs: toWaitMs(external === true ? undefined : external.timeout) } : undefined,
    idempotent: !!idempotent,
    isKeyed: idempotent === 'byKey',
    parallel: options.parallel ?? idempotent === true,
    untrusted: options.untrusted,
    outbound: options.outbound,
    deferred: options.deferred,
    rateLimit: options.rateLimit,
    onInterrupt,
    timeoutMs,
    retry: {
      maximumAttempts: retry?.maximumAttempts ?? 3,
      initialMs: msToNumber(retry?.initialInterval ?? '1 second'),
      backoffCoefficient: retry?.backoffCoefficient ?? 2,
    },
  };
}

export const readsOf = ({ untrusted, isPublic }: Tool): Reads =>
  untrusted ? 'untrusted' : isPublic ? 'public' : 'private';

/** For a wait that may have no end. */
export function toWaitMs(timeout: Duration | undefined): number | undefined {
  const ms = timeout === undefined ? undefined : msToNumber(timeout);
  check(ms === undefined || (ms > 0 && ms < MAX_WAIT_MS), 'the timeout of a wait must be above 0 and under 100 years');
  return ms;
}

function toInputSchema(schema: Schema): JsonSchema & { type: 'object' } {
  const json = toJsonSchema(schema);
  const problem = rootProblem(json);
  check(!problem, `the API would refuse its inputSchema: ${problem}`);
  return { ...json, type: 'object' };
}

function check(holds: boolean, otherwise: string): void {
  if (!holds) throw new Error(otherwise);
}
