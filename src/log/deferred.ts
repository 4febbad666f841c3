/** Tools on demand: which definitions the model reads, and which a search has added. */
import type Anthropic from '@anthropic-ai/sdk';
import { joinText, type ResultContent } from './content.js';
import { measure } from './size.js';

type Definition = Anthropic.ToolUnion;

export const SEARCH_TOOLS = 'search_tools';

export const isDeferred = (tool: Definition): boolean => 'defer_loading' in tool && !!tool.defer_loading;

export const nameOf = (tool: Definition): string => ('name' in tool ? tool.name : '');

/** Those that the model reads from the start. */
export const listLoaded = (tools: Definition[]): Definition[] => tools.filter((tool) => !isDeferred(tool));

export function pickDeferred(tools: Definition[], names: string[]): Definition[] {
  return names.flatMap((name) => tools.find((tool) => nameOf(tool) === name && isDeferred(tool)) ?? []);
}

/** Histories hold these words, and `readFound` reads them, so they never change. */
export const describeFound = (names: string[]): string => `Loaded: ${names.join(', ')}`;

/** The text alone says what a search has loaded. So a hook or a fork that changes the text changes that too. */
export function readFound(tools: Definition[], result: ResultContent): Definition[] {
  const [, names = ''] = /Loaded: ([\w-]+(?:, [\w-]+)*)/.exec(joinText(result)) ?? [];
  return pickDeferred(tools, names.split(', '));
}

export const countDefinitionTokens = (tools: Definition[]): number =>
  tools.length > 0 ? measure(JSON.stringify(tools)).tokens : 0;
