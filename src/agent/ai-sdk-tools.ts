/** The AI SDK's tools are plain objects in versions 6 and 7, so nothing of it is imported. */
import { toJson } from '../common/as-json.js';
import { UsageError } from '../common/errors.js';
import { checkArgument, checkNoOptions, is } from '../common/options.js';
import type { JsonSchema } from '../log/spec.js';
import { ToolError } from './errors.js';
import { content, type ContentBlock } from './returns.js';
import { type Schema, type StandardSchema, toResultSchema } from './schema.js';
import { defineTool, type Tool, type ToolContext } from './tool.js';

interface AiSdkSchema {
  jsonSchema: JsonSchema;
  validate?: (value: unknown) => Promise<{ success: boolean; value?: unknown; error?: Error }>;
}

interface Part {
  type: string;
  text?: string;
  url?: string;
  mediaType?: string;
  data?: string | Uint8Array | { data?: string | Uint8Array; url?: string | URL; text?: string };
}

type ModelOutput = { type: string; value?: unknown; reason?: string };

interface AiSdkTool {
  type?: string;
  description?: string | ((options: { context: unknown }) => string);
  inputSchema: Schema | AiSdkSchema | (() => AiSdkSchema);
  outputSchema?: AiSdkTool['inputSchema'];
  needsApproval?: boolean | ((input: unknown, options: object) => boolean | Promise<boolean>);
  deferLoading?: boolean;
  providerOptions?: Record<string, { deferLoading?: unknown } | undefined>;
  execute?: (input: unknown, options: object) => unknown;
  toModelOutput?: (call: { toolCallId: string; input: unknown; output: unknown }) => ModelOutput | Promise<ModelOutput>;
}

/**
 * A record of the AI SDK's `tool()` objects, as tools of an agent. They count as not idempotent, and one without
 * `execute` is external. One with `deferLoading` is deferred. They get the run's context, and no `messages`.
 */
export function fromAiSdkTools(tools: Record<string, { inputSchema: unknown }>): Tool[] {
  const record = is.recordOf(is.having('inputSchema', "a tool that the AI SDK's tool() has made"));
  checkArgument('fromAiSdkTools()', 'tools', tools, is.required(record));
  checkNoOptions('fromAiSdkTools()', arguments[1]);
  return Object.entries(tools).flatMap(([name, tool]) => (tool ? adapt(name, tool as AiSdkTool) : []));
}

function adapt(name: string, tool: AiSdkTool): Tool {
  const { type = 'function', description = '', needsApproval, execute } = tool;
  if (type.startsWith('provider')) {
    throw new UsageError(
      `fromAiSdkTools(): ${name} is a provider's own tool, which only the AI SDK can send. Use one of Anthropic's server tools, such as webSearch(), or write it with tool().`,
    );
  }
  return defineTool({
    name,
    description: typeof description === 'function' ? description({ context: {} }) : description,
    inputSchema: toSchema(name, tool.inputSchema),
    outputSchema: describeResult(name, tool),
    needsApproval:
      typeof needsApproval === 'function' ? (input, run) => needsApproval(input, toOptions(run)) : needsApproval,
    deferred: [tool, ...Object.values(tool.providerOptions ?? {})].some((options) => options?.deferLoading === true),
    ...(execute ? { run: (input, context) => run(tool, input, context) } : { external: true }),
  });
}

/** It is only a hint for programs, so one that cannot be read must not keep the tool from running. */
function describeResult(name: string, { outputSchema, toModelOutput }: AiSdkTool): Schema | undefined {
  try {
    return outputSchema && !toModelOutput ? toResultSchema(toSchema(name, outputSchema)) : undefined;
  } catch {
    return undefined;
  }
}

function toSchema(name: string, given: AiSdkTool['inputSchema']): Schema {
  const schema = typeof given === 'function' && !('~standard' in given) ? given() : given;
  if (!(Symbol.for('vercel.ai.schema') in schema)) return schema as Schema;
  const { jsonSchema, validate } = schema as AiSdkSchema;
  if (typeof jsonSchema.then === 'function')
    throw new UsageError(
      `fromAiSdkTools(): the schema of ${name} is a promise. Await it, and give it to jsonSchema().`,
    );
  if (!validate) return jsonSchema;
  const standard: StandardSchema['~standard'] = {
    jsonSchema: { input: () => jsonSchema },
    async validate(input) {
      const { success, value, error } = await validate(input);
      return success ? { value } : { issues: [{ message: error?.message ?? 'It does not fit.' }] };
    },
  };
  return { '~standard': standard };
}

/** Version 6 calls the context `experimental_context`. */
const toOptions = ({ context, callId = '', signal }: Partial<ToolContext>) => ({
  toolCallId: callId,
  messages: [],
  abortSignal: signal,
  context,
  experimental_context: context,
});

async function run(tool: AiSdkTool, input: unknown, context: ToolContext): Promise<unknown> {
  let output = await tool.execute?.(input, toOptions(context));
  // A generator yields previews, and its last value is the result.
  if (Symbol.asyncIterator in Object(output)) {
    for await (const preview of output as AsyncIterable<unknown>) context.progress(toText((output = preview)));
  }
  if (!tool.toModelOutput) return output;
  const { type, value, reason } = await tool.toModelOutput({ toolCallId: context.callId, input, output });
  if (type.startsWith('error') || type === 'execution-denied')
    throw new ToolError(toText(value ?? reason ?? 'Denied.'));
  return type === 'content' ? content((value as Part[]).map(toBlock)) : value;
}

const toText = (value: unknown) => (typeof value === 'string' ? value : toJson(value));

function toBlock(part: Part): ContentBlock {
  const isBare = typeof part.data !== 'object' || ArrayBuffer.isView(part.data);
  const { data, url, text } = (isBare ? part : part.data) as Extract<Part['data'], { text?: string }>;
  const type = part.type.startsWith('image') || part.mediaType?.startsWith('image') ? 'image' : 'document';
  if (text !== undefined) return { type: 'text', text };
  if (url) return { type, source: { type: 'url', url: String(url) } };
  if (!data) return { type: 'text', text: `[A part of the type ${part.type} is left out.]` };
  const base64 = typeof data === 'string' ? data : Buffer.from(data).toString('base64');
  return { type, source: { type: 'base64', media_type: part.mediaType, data: base64 } } as ContentBlock;
}
