import { randomUUID } from 'node:crypto';
import type Anthropic from '@anthropic-ai/sdk';
import { checkOptions, is } from '../common/options.js';
import type { MessagesRequest } from './request.js';

/** A thinking block with no signature is signed for the request that it answers. */
type Thinking = { type: 'thinking'; thinking: string; signature?: string };

export type ReplyBlock = Anthropic.ContentBlockParam | Anthropic.ContentBlock | Thinking;

export interface MessageReply extends Partial<Omit<Anthropic.Message, 'content' | 'usage'>> {
  content: ReplyBlock[];
  usage?: Partial<Anthropic.Usage>;
  /** The pause after each event of the stream. */
  delayMs?: number;
  /** Breaks the stream before its last block ends: a clean close, a dropped socket, an error event, or silence. */
  fault?: 'cut' | 'reset' | 'overloaded' | 'stall';
}

export interface ErrorReply {
  status: number;
  headers?: Record<string, string>;
  error: { type: string; message: string; details?: Record<string, unknown> };
}

export type Reply = ReplyBlock[] | MessageReply | ErrorReply;

/** `index` counts from 0 the requests that were not refused. */
export type Script = (request: MessagesRequest, index: number, way?: { batched: boolean }) => Reply | Promise<Reply>;

export const freshId = (prefix: string) => `${prefix}_${randomUUID().replaceAll('-', '')}`;

export const text = (words: string): Anthropic.TextBlockParam => ({ type: 'text', text: words });

export const thinking = (thought = ''): Thinking => ({ type: 'thinking', thinking: thought });

export function toolCall(name: string, input: unknown = {}, id = freshId('toolu')): Anthropic.ToolUseBlockParam {
  return { type: 'tool_use', id, name, input };
}

export function apiError(
  status: number,
  type: string,
  message: string,
  options: { headers?: Record<string, string>; details?: Record<string, unknown> } = {},
): ErrorReply {
  checkOptions('apiError()', options, { headers: is.recordOf(is.string), details: is.object });
  return { status, headers: options.headers, error: { type, message, details: options.details } };
}

/** Gives these replies in order, and "done" ever after. */
export function sequence(...replies: (Reply | Script)[]): Script {
  return (request, index, way) => {
    const next = replies[index] ?? [text('done')];
    return typeof next === 'function' ? next(request, index, way) : next;
  };
}
