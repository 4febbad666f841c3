import type Anthropic from '@anthropic-ai/sdk';
import type OpenAI from 'openai';
import { UsageError } from '../../common/errors.js';
import { flatMemorySchema, MEMORY_DESCRIPTION, MEMORY_TYPE } from '../../common/memory-input.js';
import { type Dialect, joinTexts, toChatMessages } from './messages.js';

export type ChatRequest = OpenAI.ChatCompletionCreateParamsStreaming;

/** What a server is assumed to accept. */
export interface Abilities extends Dialect {
  /** Whether the request may limit the length of the reply. */
  limit: boolean;
  limitField: 'max_tokens' | 'max_completion_tokens';
  /** OpenAI's current models cannot both reason and call tools on this API. */
  needsNoEffortWithTools?: boolean;
  /** DeepSeek can be held to JSON, but not to a schema. */
  lacksSchemas?: boolean;
}

const ANTHROPIC_ONLY = ['cache_control', 'thinking', 'metadata', 'container', 'context_management', 'inference_geo'];

/** Fields that the Messages API does not have, such as `temperature` and `seed`, pass through. */
export function toChatRequest(params: Anthropic.MessageCreateParams, abilities: Abilities): ChatRequest {
  const {
    model,
    system,
    messages,
    tools = [],
    tool_choice,
    max_tokens,
    stop_sequences,
    output_config,
    ...rest
  } = params;
  const schema = output_config?.format?.schema;
  // Local servers enforce a format on every token, after which the model cannot call a tool.
  const enforced = tools.length === 0 || tool_choice?.type === 'none';
  const isDescribed = !enforced || abilities.lacksSchemas;
  const instructions = [joinTexts(system), schema && isDescribed && askFor(schema)].filter(Boolean).join('\n\n');
  return {
    model,
    messages: [
      ...(instructions ? [{ role: 'system' as const, content: instructions }] : []),
      ...toChatMessages(messages, abilities),
    ],
    ...(tools.length > 0 && { tools: tools.map(toFunction), ...toolChoice(tool_choice) }),
    ...(schema && enforced && { response_format: toFormat(schema, abilities) }),
    ...(abilities.limit && { [abilities.limitField]: max_tokens }),
    stop: stop_sequences,
    reasoning_effort: output_config?.effort ?? undefined,
    ...Object.fromEntries(Object.entries(rest).filter(([field]) => !ANTHROPIC_ONLY.includes(field))),
    ...(tools.length > 0 && abilities.needsNoEffortWithTools && { reasoning_effort: 'none' }),
    stream: true,
    stream_options: { include_usage: true },
  };
}

const toFormat = (schema: Record<string, unknown>, { lacksSchemas }: Abilities): ChatRequest['response_format'] =>
  lacksSchemas ? { type: 'json_object' } : { type: 'json_schema', json_schema: { name: 'answer', schema } };

export const askFor = (schema: object) =>
  `Write your final answer as JSON alone, with no code fence, matching this schema: ${JSON.stringify(schema)}`;

export function toFunction(tool: Anthropic.ToolUnion): OpenAI.ChatCompletionFunctionTool {
  if (tool.type === MEMORY_TYPE) {
    const parameters = flatMemorySchema();
    return { type: 'function', function: { name: tool.name, description: MEMORY_DESCRIPTION, parameters } };
  }
  if (!('input_schema' in tool)) {
    throw new UsageError(`Only Anthropic's models have the tool ${tool.type}. Remove it from this agent.`);
  }
  const { name, description, input_schema } = tool;
  return { type: 'function', function: { name, description, parameters: { properties: {}, ...input_schema } } };
}

function toolChoice(choice?: Anthropic.ToolChoice): Partial<ChatRequest> {
  if (!choice) return {};
  if (choice.type === 'none') return { tool_choice: 'none' };
  const serial = choice.disable_parallel_tool_use && { parallel_tool_calls: false };
  if (choice.type === 'tool') return { tool_choice: { type: 'function', function: { name: choice.name } }, ...serial };
  return { tool_choice: choice.type === 'any' ? 'required' : 'auto', ...serial };
}

const BYTES_PER_TOKEN = 3.5;
const ATTACHMENT = ' '.repeat(1500 * BYTES_PER_TOKEN);

export function estimateTokens(value: unknown): number {
  const json = JSON.stringify(value, (key, inner: unknown) =>
    key === 'image_url' || key === 'file_data' ? ATTACHMENT : inner,
  );
  // Many tokenisers spend a token on each digit.
  const words = json.replace(/\d+/g, '');
  return Math.ceil(Buffer.byteLength(words) / BYTES_PER_TOKEN) + json.length - words.length;
}
