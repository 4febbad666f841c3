import type Anthropic from '@anthropic-ai/sdk';
import type OpenAI from 'openai';
import { parseJson } from '../../common/json.js';

/** What a server takes in a conversation, and what it insists on. */
export interface Dialect {
  images: boolean;
  pdfs: boolean;
  /** Gemini wants a thought signature on the first call of each reply. */
  needsSignatures?: boolean;
  /** DeepSeek wants `reasoning_content` on each reply. */
  needsReasoning?: boolean;
  /** Mistral takes no user message straight after a tool message. */
  needsReplyAfterTool?: boolean;
}

type Message = OpenAI.ChatCompletionMessageParam;
type Part = OpenAI.ChatCompletionContentPart;
type Block =
  Anthropic.ContentBlockParam | Exclude<Anthropic.ToolResultBlockParam['content'], string | undefined>[number];

/** Servers differ in where they put reasoning. A thinking block's signature names the field, so it can go back there. */
export const REASONING_FIELDS = ['reasoning_content', 'reasoning'] as const;

/** Google documents this value for a call whose own signature is lost. */
const NO_SIGNATURE = { google: { thought_signature: 'skip_thought_signature_validator' } };

export const toBlocks = (content: string | readonly Block[] = []): readonly Block[] =>
  typeof content === 'string' ? [{ type: 'text', text: content }] : content;

const listTexts = (parts: readonly (Block | Part)[]) =>
  parts.flatMap((part) => (part.type === 'text' ? part.text : []));

export const joinTexts = (content?: string | readonly Block[]) => listTexts(toBlocks(content)).join('\n\n');

export function toChatMessages(messages: Anthropic.MessageParam[], dialect: Dialect): Message[] {
  return messages.flatMap(({ role, content }) => {
    const blocks = toBlocks(content as string | Block[]);
    if (role === 'system') return [{ role, content: joinTexts(blocks) }];
    return role === 'assistant' ? [fromAssistant(blocks, dialect)] : fromUser(blocks, dialect);
  });
}

function fromAssistant(blocks: readonly Block[], { needsSignatures, needsReasoning }: Dialect): Message {
  const calls = blocks.flatMap((block, position) =>
    block.type === 'tool_use' ? toToolCall(block, blocks[position - 1]) : [],
  );
  if (needsSignatures && calls[0]) calls[0].extra_content ??= NO_SIGNATURE;
  const thoughts = blocks.filter((block) => block.type === 'thinking');
  const reasoning = REASONING_FIELDS.flatMap((field) => {
    const words = thoughts.flatMap(({ signature, thinking }) => (signature === field ? thinking : [])).join('');
    return words ? [[field, words]] : [];
  });
  return {
    role: 'assistant',
    content: listTexts(blocks).join('') || (calls.length > 0 ? null : ''),
    ...(calls.length > 0 && { tool_calls: calls }),
    ...(needsReasoning && { reasoning_content: ' ' }),
    ...(Object.fromEntries(reasoning) as object),
  };
}

/** A call's `extra_content` is kept in the block before it. */
function toToolCall({ id, name, input }: Anthropic.ToolUseBlockParam, before?: Block) {
  const extra_content = before?.type === 'redacted_thinking' ? parseJson(before.data) : undefined;
  // Arguments that did not parse stay wrapped in their object, because many servers refuse broken JSON in the history.
  return { id, type: 'function' as const, function: { name, arguments: JSON.stringify(input) }, extra_content };
}

/** A tool message holds only text, so a result's attachments follow in a user message. */
export function fromUser(blocks: readonly Block[], dialect: Dialect): Message[] {
  const answers: Message[] = [];
  const parts: Part[] = [];
  for (const block of blocks) {
    if (block.type !== 'tool_result') {
      parts.push(toPart(block, dialect));
      continue;
    }
    const result = toBlocks(block.content).map((inner) => toPart(inner, dialect));
    const attachments = result.filter((part) => part.type !== 'text');
    const words = [...listTexts(result), ...(attachments.length > 0 ? ['[The attachments follow.]'] : [])].join('\n');
    const content = block.is_error && !words.startsWith('Error') ? `Error: ${words}` : words;
    answers.push({ role: 'tool', tool_call_id: block.tool_use_id, content });
    if (attachments.length > 0) parts.push(text(`Attached to the result of ${block.tool_use_id}:`), ...attachments);
  }
  if (parts.length === 0) return answers;
  if (answers.length > 0 && dialect.needsReplyAfterTool) answers.push(fromAssistant(toBlocks('Noted.'), dialect));
  const words = listTexts(parts);
  return [...answers, { role: 'user', content: words.length === parts.length ? words.join('\n\n') : parts }];
}

const text = (words: string): Part => ({ type: 'text', text: words });

const dataUrl = ({ media_type, data }: { media_type: string; data: string }) => `data:${media_type};base64,${data}`;

function toPart(block: Block, { images, pdfs }: Dialect): Part {
  if (block.type === 'text') return text(block.text);
  if (block.type === 'search_result') return text([block.title, block.source, joinTexts(block.content)].join('\n'));
  if (block.type === 'image' && images) {
    if (block.source.type === 'base64') return { type: 'image_url', image_url: { url: dataUrl(block.source) } };
    if (block.source.type === 'url') return { type: 'image_url', image_url: { url: block.source.url } };
  }
  if (block.type === 'document') return fromDocument(block, pdfs);
  return leftOut(block.type, block.type === 'image' && images ? "a file of Anthropic's Files API" : 'it');
}

function fromDocument({ source, title, context }: Anthropic.DocumentBlockParam, pdfs: boolean): Part {
  const name = title ? `document ${JSON.stringify(title)}` : 'document';
  if (source.type === 'url') return leftOut(name, 'a document by its URL');
  if (source.type === 'file') return leftOut(name, "a file of Anthropic's Files API");
  if (source.type === 'base64') {
    // Servers go by the ending of the name.
    const filename = `${(title || 'document').replace(/\.pdf$/i, '')}.pdf`;
    return pdfs ? { type: 'file', file: { filename, file_data: dataUrl(source) } } : leftOut(name, 'PDFs');
  }
  const words = source.type === 'text' ? source.data : joinTexts(source.content);
  // Without its bounds a document would run into what the user says.
  return text([`[Start of the ${name}]`, context, words, `[End of the ${name}]`].filter(Boolean).join('\n'));
}

const leftOut = (name: string, kind: string) =>
  text(`[This ${name} is left out, because the model's server does not accept ${kind}. Say so in your answer.]`);
