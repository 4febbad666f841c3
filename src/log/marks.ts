/** What a run has read. Once that is both untrusted and private, an outbound call needs approval. */
import type Anthropic from '@anthropic-ai/sdk';

/** Who can write a tool's results, and who may know them. */
export type Reads = 'untrusted' | 'private' | 'public';

/** The names of the first few tools that gave results of each kind. */
export interface Marks {
  untrusted?: string[];
  private?: string[];
  /** It also has results from format 1 or 2, which set no marks. Only the log tells their kind. */
  hasUnmarked?: true;
}

const MAX_NAMES = 3;

export function addMarks(a: Marks = {}, b: Marks = {}): Marks {
  const join = (kind: 'untrusted' | 'private') =>
    b[kind] && { [kind]: [...new Set([...(a[kind] ?? []), ...b[kind]])].slice(0, MAX_NAMES) };
  return { ...a, ...b, ...join('untrusted'), ...join('private') };
}

export const toMarks = (reads: Reads, tool: string): Marks => (reads === 'public' ? {} : { [reads]: [tool] });

/** For what can no longer be told apart, such as the answer of a sub-agent that was deleted. */
export const bothMarks = (name: string): Marks => ({ untrusted: [name], private: [name] });

export function readsOfServerBlock({ type }: { type: string }): Reads {
  if (!type.endsWith('_tool_result') || type.startsWith('tool_search')) return 'public';
  return type.startsWith('web_') ? 'untrusted' : 'private';
}

/** A reply holds the results of the tools that ran at Anthropic. */
export const markServerResults = (marks: Marks | undefined, content: Anthropic.ContentBlockParam[]): Marks =>
  content.reduce<Marks>(
    (sum, block) => addMarks(sum, toMarks(readsOfServerBlock(block), block.type.replace('_tool_result', ''))),
    marks ?? {},
  );
