import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { ToolError } from '../agent/errors.js';
import type { Tool } from '../agent/tool.js';
import { checkOptions, is } from '../common/options.js';
import { builtIn, OVERRIDES, type Overrides, PLACE } from './support/built-in.js';
import type { DocIndex, Findings } from './support/doc-index.js';
import type { Embed } from './support/meaning.js';
import type { Passage } from './support/passages.js';
import { type Place, placeFinder } from './support/place.js';

/** A root that has not been searched for longest loses its index, and is read again when it is next searched. */
const MAX_INDEXES = 32;

const inputSchema = z.object({
  query: z.string().trim().min(1).max(1000).describe('Keywords or a question, in the language of the documents'),
  limit: z.int().min(1).max(20).default(5).describe('How many passages to return'),
});

export interface SearchDocsOptions<Context = unknown> extends Overrides<typeof inputSchema> {
  /** A folder of Markdown and text files. */
  root: Place<Context>;
  /** Adds ranking by meaning. It is sent every passage once, and each query. */
  embed?: Embed;
}

/**
 * Gives the best passages of a folder's Markdown, text, reStructuredText and AsciiDoc files, ranked by BM25. It knows
 * the stems of English and Russian, the letter forms of Persian and Arabic, and scripts without spaces. A worker keeps
 * the indexes of 32 roots in memory, so a new one embeds every passage again, 64 at a time.
 */
export function searchDocs<Context = unknown>(options: SearchDocsOptions<Context>): Tool {
  checkOptions('searchDocs()', options, { root: is.required(PLACE), embed: is.function, ...OVERRIDES });
  const { root, embed, ...overrides } = options;
  const findFolder = placeFinder('root', root);
  const indexes = new LRUCache<string, DocIndex>({ max: MAX_INDEXES });
  return builtIn(overrides, {
    name: 'search_docs',
    description:
      `Search the documents by ${embed ? 'meaning and by keywords' : 'keywords'}. ` +
      'Returns the best passages, each with its file and line; cite those. If none fits, try other words.',
    inputSchema,
    idempotent: true,
    async run({ query, limit }, { context, signal }) {
      const folder = await findFolder(context);
      const { DocIndex } = await import('./support/doc-index.js');
      const index = indexes.get(folder) ?? new DocIndex(folder, embed);
      indexes.set(folder, index);
      const findings = await index.search(query, signal);
      if (findings.documents === 0) {
        throw new ToolError(
          `There are no Markdown or text files in ${typeof root === 'string' ? root : 'the folder'}.`,
        );
      }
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
