import type Anthropic from '@anthropic-ai/sdk';

export type MessagesRequest = Anthropic.MessageCreateParams;

type Content<Block> = string | readonly Block[] | null | undefined;

export function toBlocks<Block>(content: Content<Block>): readonly (Block | Anthropic.TextBlockParam)[] {
  return typeof content === 'string' ? [{ type: 'text', text: content }] : (content ?? []);
}

export const blocksIn = (message: Anthropic.MessageParam | undefined) =>
  toBlocks<Anthropic.ContentBlockParam>(message?.content as Content<Anthropic.ContentBlockParam>);

/** The text of a message, a system prompt or a tool result, whether it is a string or blocks. */
export function textOf(content: Content<{ type: string }>): string {
  return toBlocks(content)
    .map((block) => ('text' in block ? block.text : ''))
    .join('');
}

/** Every tool result in the request, oldest first. */
export function toolResults(request: MessagesRequest): Anthropic.ToolResultBlockParam[] {
  return request.messages.flatMap(blocksIn).filter((block) => block.type === 'tool_result');
}

const CHARACTERS_PER_TOKEN = 4;
const TOKENS_PER_ATTACHMENT = 1500;

/** Estimates tokens. The API charges for an image or a PDF by what it shows, not by the length of its encoding. */
export function tokensIn(json: string): number {
  const aroundAttachments = json.split(/(?<="data":")[^"]*/);
  const characters = aroundAttachments.reduce((sum, part) => sum + part.length, 0);
  return Math.ceil(characters / CHARACTERS_PER_TOKEN) + (aroundAttachments.length - 1) * TOKENS_PER_ATTACHMENT;
}
