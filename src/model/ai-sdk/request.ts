/** Turns a request of the Messages API into a call of an AI SDK model. */
import type { LanguageModelV3CallOptions, LanguageModelV3Message, SharedV3ProviderOptions } from '@ai-sdk/provider';
import type Anthropic from '@anthropic-ai/sdk';
import type OpenAI from 'openai';
import { fromUser, joinTexts, toBlocks } from '../openai/messages.js';
import { askFor, toFunction } from '../openai/request.js';
import { readMetadata, SIGNATURE } from './metadata.js';

type Call = LanguageModelV3CallOptions;
type Content<Role> = Extract<LanguageModelV3Message, { role: Role }>['content'];

interface Target {
  specificationVersion: string;
  provider: string;
}

/** The settings that `params` may have under the AI SDK's own names. */
const SETTINGS = ['temperature', 'topP', 'topK', 'seed', 'presencePenalty', 'frequencyPenalty', 'headers', 'reasoning'];

export function toCallOptions(params: Anthropic.MessageCreateParams, target: Target): Call {
  const { system, messages, tools = [], tool_choice, output_config } = params;
  const schema = output_config?.format?.schema;
  const instructions = [joinTexts(system), schema && askFor(schema)].filter(Boolean).join('\n\n');
  // Several providers refuse a format beside tools, or then call none.
  const isEnforced = schema && (tools.length === 0 || tool_choice?.type === 'none');
  return {
    prompt: [
      ...(instructions ? [{ role: 'system', content: instructions } as const] : []),
      ...toPrompt(messages, target),
    ],
    maxOutputTokens: params.max_tokens,
    stopSequences: params.stop_sequences,
    ...(tools.length > 0 && { tools: tools.map(toTool), toolChoice: tool_choice && toToolChoice(tool_choice) }),
    ...(isEnforced && { responseFormat: { type: 'json', schema } }),
    ...(target.specificationVersion === 'v4' && { reasoning: output_config?.effort ?? undefined }),
    ...Object.fromEntries(Object.entries(params).filter(([name]) => SETTINGS.includes(name))),
    providerOptions: toProviderOptions(params, target),
  };
}

function toProviderOptions(params: Anthropic.MessageCreateParams, target: Target): SharedV3ProviderOptions {
  const [provider = ''] = target.provider.split('.');
  const effort = target.specificationVersion === 'v4' ? undefined : (params.output_config?.effort ?? undefined);
  // The log has all of a reply, so nothing has to stay at OpenAI. Its strict mode refuses optional fields.
  const forOpenAI = { store: false, strictJsonSchema: false, reasoningEffort: effort };
  const byProvider: SharedV3ProviderOptions = {
    openai: forOpenAI,
    azure: forOpenAI,
    google: { thinkingConfig: effort && { thinkingLevel: effort } },
    anthropic: { effort },
  };
  const given = Reflect.get(params, 'providerOptions') as SharedV3ProviderOptions | undefined;
  return { ...given, [provider]: { ...(byProvider[provider] ?? { reasoningEffort: effort }), ...given?.[provider] } };
}

function toTool(tool: Anthropic.ToolUnion): NonNullable<Call['tools']>[number] {
  const { name, description, parameters = {} } = toFunction(tool).function;
  return { type: 'function', name, description, inputSchema: parameters, strict: false };
}

function toToolChoice(choice: Anthropic.ToolChoice): Call['toolChoice'] {
  if (choice.type === 'tool') return { type: 'tool', toolName: choice.name };
  return { type: choice.type === 'any' ? 'required' : choice.type };
}

function toPrompt(messages: Anthropic.MessageParam[], target: Target): LanguageModelV3Message[] {
  let calls: Content<'assistant'> = [];
  return messages.flatMap(({ role, content }): LanguageModelV3Message[] => {
    const blocks = toBlocks(content) as Anthropic.ContentBlockParam[];
    if (role !== 'assistant') return toUserMessages(blocks, calls, target);
    calls = toAssistantParts(blocks);
    return calls.length > 0 ? [{ role, content: calls }] : [];
  });
}

function toAssistantParts(blocks: Anthropic.ContentBlockParam[]): Content<'assistant'> {
  const metadata = readMetadata(blocks);
  return blocks.flatMap((block, index): Content<'assistant'> => {
    const providerOptions = metadata[index];
    if (block.type === 'text') return [{ type: 'text', text: block.text, providerOptions }];
    if (block.type === 'tool_use')
      return [{ type: 'tool-call', toolCallId: block.id, toolName: block.name, input: block.input, providerOptions }];
    const isOurs = block.type === 'thinking' && block.signature === SIGNATURE;
    return isOurs ? [{ type: 'reasoning', text: block.thinking, providerOptions }] : [];
  });
}

/** Many providers take only text as a result, so its attachments follow in a user message, as in Chat Completions. */
function toUserMessages(blocks: Anthropic.ContentBlockParam[], calls: Content<'assistant'>, target: Target) {
  const names = new Map(calls.flatMap((part) => (part.type === 'tool-call' ? [[part.toolCallId, part.toolName]] : [])));
  const [results, parts]: [Content<'tool'>, Content<'user'>] = [[], []];
  for (const message of fromUser(blocks, { images: true, pdfs: true })) {
    if (message.role === 'tool') {
      const { tool_call_id: toolCallId, content } = message;
      const output = { type: 'text', value: content as string } as const;
      results.push({ type: 'tool-result', toolCallId, toolName: names.get(toolCallId) ?? '', output });
    } else if (typeof message.content === 'string') parts.push({ type: 'text', text: message.content });
    else if (message.role === 'user') parts.push(...message.content.map((part) => toUserPart(part, target)));
  }
  const both: LanguageModelV3Message[] = [
    { role: 'tool', content: results },
    { role: 'user', content: parts },
  ];
  return both.filter(({ content }) => content.length > 0);
}

function toUserPart(part: OpenAI.ChatCompletionContentPart, { specificationVersion }: Target): Content<'user'>[number] {
  if (part.type !== 'image_url' && part.type !== 'file') return part as OpenAI.ChatCompletionContentPartText;
  const { file_data: url = '', filename } = part.type === 'file' ? part.file : { file_data: part.image_url.url };
  const [prefix, mediaType = 'image/*'] = /^data:([^;]+);base64,/.exec(url) ?? [];
  const plain = prefix ? url.slice(prefix.length) : new URL(url);
  // Version 4 says which kind of data it is.
  const tagged = prefix ? { type: 'data', data: plain } : { type: 'url', url: plain };
  return { type: 'file', mediaType, filename, data: (specificationVersion === 'v4' ? tagged : plain) as string };
}
