import { resolve } from 'node:path';
import { z } from 'zod';
import { ToolError } from '../agent/errors.js';
import type { Tool } from '../agent/tool.js';
import { builtIn, type Overrides, requireOptions } from './support/built-in.js';
import type { DocIndex, Findings } from './support/doc-index.js';
import type { Embed } from './support/meaning.js';
import type { Passage } from './support/passages.js';

const inputSchema = z.object({
  query: z.string().trim().min(1).max(1000).describe('Keywords or a question, in the language of the documents'),
  limit: z.int().min(1).max(20).default(5).describe('How many passages to return'),
});

export interface SearchDocsOptions extends Overrides<typeof inputSchema> {
  /** A folder of Markdown and text files. */
  root: string;
  /** Adds ranking by meaning. It is sent every passage once, and each query. */
  embed?: Embed;
}

export function searchDocs(options: SearchDocsOptions): Tool {
  requireOptions('searchDocs', { root: options?.root });
  const { root, embed, ...overrides } = options;
  const folder = resolve(root);
  let index: Promise<DocIndex> | undefined;
  return builtIn(overrides, {
    name: 'search_docs',
    description:
      `Search the documents by ${embed ? 'meaning and by keywords' : 'keywords'}. ` +
      'Returns the best passages, each with its file and line; cite those. If none fits, try other words.',
    inputSchema,
    idempotent: true,
    async run({ query, limit }, { signal }) {
      index ??= import('./support/doc-index.js').then(({ DocIndex }) => new DocIndex(folder, embed));
      const findings = await (await index).search(query, signal);
      if (findings.documents === 0) throw new ToolError(`There are no Markdown or text files in ${root}.`);
      return describe(findings, limit);
    },
  });
}

function describe({ passages, skipped }: Findings, limit: number): string {
  const found = passages.slice(0, limit).map(quote).join('\n\n') || 'No passage matches. Try other words.';
  if (skipped.length === 0) return found;
  return `${found}\n\n[Not searched: ${skipped.slice(0, 10).join(', ')}${skipped.length > 10 ? ' and more' : ''}.]`;
}

const quote = ({ path, line, headings, text }: Passage, rank: number) =>
  `[${rank + 1}] ${[`${path}:${line}`, ...headings].join(' > ')}\n${text}`;
