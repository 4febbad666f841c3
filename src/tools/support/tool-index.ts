import type Anthropic from '@anthropic-ai/sdk';
import MiniSearch from 'minisearch';
import { nameOf } from '../../log/deferred.js';
import { COMMON_TERMS, toTerms } from './terms.js';

const MAX_MATCHES = 5;
const MAX_NAMED = 20;
/** Each definition costs tokens for the rest of the run, so a match far behind the best is left out. */
const LEAST_SHARE_OF_BEST = 0.2;

/** The names of the tools that fit the query, the best first. A query of names alone gets just those. */
export async function rankTools(tools: Anthropic.ToolUnion[], query: string): Promise<string[]> {
  const names = tools.map(nameOf);
  const words = [...new Set(query.match(/[\p{L}\p{N}_-]+/gu))];
  const named = words.filter((word) => names.includes(word));
  if (named.length === words.length) return named.slice(0, MAX_NAMED);

  const index = new MiniSearch({ fields: ['id', 'description', 'input'], tokenize: splitWords });
  await index.addAllAsync(tools.map(toDocument), { chunkSize: 100 });
  const isTelling = (term: string) => !COMMON_TERMS.has(term);
  const needsTelling = splitWords(query).some(isTelling);
  const matches = index.search(query, {
    boost: { id: 3, input: 0.5 },
    boostTerm: (term) => (isTelling(term) ? 1 : 0.2),
    prefix: (term) => term.length >= 4,
    filter: ({ queryTerms }) => !needsTelling || queryTerms.some(isTelling),
  });
  const least = (matches[0]?.score ?? 0) * LEAST_SHARE_OF_BEST;
  const ranked = matches.filter(({ score }) => score >= least).map(({ id }) => String(id));
  return [...new Set([...named, ...ranked])].slice(0, Math.max(MAX_MATCHES, Math.min(named.length, MAX_NAMED)));
}

/** `ferryTimes` gives both of its words. It also stays whole, as `GitHub` has to. */
const splitWords = (text: string): string[] =>
  toTerms(
    text.replace(/[\p{L}\p{N}]+/gu, (word) => {
      const parts = word.split(/(?<=[\p{Ll}\p{N}])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/u);
      return parts.length > 1 ? [word, ...parts].join(' ') : word;
    }),
  );

function toDocument(tool: Anthropic.ToolUnion) {
  const { description = '', input_schema } = tool as Partial<Anthropic.Tool>;
  const fields = Object.entries(Object(input_schema?.properties) as Record<string, { description?: string }>);
  const input = fields.map(([name, field]) => `${name} ${field.description ?? ''}`).join(' ');
  return { id: nameOf(tool), description, input };
}
