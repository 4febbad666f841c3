/** What messages, replies and results are made of. */
import type Anthropic from '@anthropic-ai/sdk';

export type ResultBlock = Anthropic.TextBlockParam | Anthropic.ImageBlockParam | Anthropic.DocumentBlockParam;
export type ResultContent = string | ResultBlock[];

/** What a user says: text, or a list of texts, images and documents. */
export type Prompt = string | readonly (string | ResultBlock)[];

/** A prompt or a message as the log holds it, or nothing if it is empty or no prompt at all. */
export function readPrompt(value: unknown): ResultContent | undefined {
  if (typeof value === 'string') return value.trim() ? value.toWellFormed() : undefined;
  if (!Array.isArray(value)) return undefined;
  const blocks = value.map((part: unknown) => (typeof part === 'string' ? { type: 'text', text: part } : part));
  if (!blocks.every(isBlock)) return undefined;
  const filled = blocks.flatMap((block): ResultBlock[] =>
    block.type !== 'text' ? [block] : block.text.trim() ? [{ ...block, text: block.text.toWellFormed() }] : [],
  );
  return filled.length > 0 ? filled : undefined;
}

function isBlock(value: unknown): value is ResultBlock {
  const { type, text, source } = Object(value) as Record<string, unknown>;
  if (type === 'text') return typeof text === 'string';
  return (type === 'image' || type === 'document') && typeof source === 'object' && source !== null;
}

/** Its text, with a word in place of each image and document. */
export function promptToText(prompt: ResultContent = ''): string {
  if (typeof prompt === 'string') return prompt;
  const name = (block: ResultBlock) => ('title' in block && block.title ? `${block.type} ${block.title}` : block.type);
  return prompt.map((block) => (block.type === 'text' ? block.text : `[${name(block)}]`)).join('\n');
}

export const hasMedia = (content: ResultContent): boolean =>
  typeof content !== 'string' && content.some(({ type }) => type !== 'text');

/** Puts a notice in place of the images and documents that the API has refused. */
export function removeMedia(
  content: ResultContent,
  reason: string,
  isRefused = (_position: number) => true,
): ResultContent {
  if (typeof content === 'string') return content;
  return content.map((block, position) =>
    block.type !== 'text' && isRefused(position)
      ? { type: 'text', text: `[This ${block.type} was removed, because the API refused it: ${reason}]` }
      : block,
  );
}

export function joinText(content: string | readonly Anthropic.ContentBlockParam[]): string {
  if (typeof content === 'string') return content;
  return content.map((block) => (block.type === 'text' ? block.text : '')).join('');
}

export const toolUses = (content: readonly Anthropic.ContentBlockParam[]): Anthropic.ToolUseBlockParam[] =>
  content.filter((block) => block.type === 'tool_use');

export const isThinking = ({ type }: { type: string }): boolean => type === 'thinking' || type === 'redacted_thinking';
