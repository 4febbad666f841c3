import type Anthropic from '@anthropic-ai/sdk';
import type { Result } from '../log/entries.js';
import { checkArgument, checkNoOptions, is } from '../common/options.js';

export type ContentBlock = Anthropic.TextBlockParam | Anthropic.ImageBlockParam | Anthropic.DocumentBlockParam;

/** What a tool can return besides plain data. */
export type Directive =
  | { type: 'content'; blocks: ContentBlock[] }
  | ({ type: 'result'; value: unknown } & Pick<Result, 'snapshot' | 'background' | 'pins'>)
  | { type: 'sleep'; seconds: number }
  | { type: 'delegate'; prompt: string };

// No data that a tool fetched can carry a symbol, so none can pose as a directive.
const DIRECTIVE = Symbol.for('longhaul.directive');

export const directive = (value: Directive): object => ({ [DIRECTIVE]: value });

export function readDirective(returned: unknown): Directive | undefined {
  try {
    return (returned as { [DIRECTIVE]?: Directive } | undefined)?.[DIRECTIVE];
  } catch {
    // A tool can return a proxy whose every property throws.
    return undefined;
  }
}

/** Returns text, image and document blocks from a tool. */
export function content(blocks: ContentBlock[]): object {
  checkArgument('content()', 'blocks', blocks, is.required(is.kind('an array', Array.isArray)));
  checkNoOptions('content()', arguments[1]);
  return directive({ type: 'content', blocks });
}
