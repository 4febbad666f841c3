import type Anthropic from '@anthropic-ai/sdk';
import { UsageError } from '../common/errors.js';
import { checkOptions, is } from '../common/options.js';

type Location = Omit<Anthropic.UserLocation, 'type'>;

const part = is.kind<string | null>('a string', (value) => value === null || typeof value === 'string');

export interface WebSearchOptions {
  /** Searches in one request, each of which is billed. Default 5. */
  maxUses?: number;
  /** The only domains to search. It cannot go with `blockedDomains`. */
  allowedDomains?: string[];
  /** Domains to leave out. */
  blockedDomains?: string[];
  /** Makes the results local to this place. */
  userLocation?: Location;
}

/** Anthropic's server tool. Later versions filter results in a code sandbox, which not every model or cloud has. */
export function webSearch(options: WebSearchOptions = {}): Anthropic.WebSearchTool20250305 {
  checkOptions('webSearch()', options, {
    maxUses: is.count,
    allowedDomains: is.listOf(is.string),
    blockedDomains: is.listOf(is.string),
    userLocation: is.options<Location>({ city: part, region: part, country: part, timezone: part }),
  });
  const { maxUses = 5, allowedDomains, blockedDomains, userLocation } = options;
  if (allowedDomains && blockedDomains) {
    throw new UsageError('webSearch() takes allowedDomains or blockedDomains, not both. Remove one.');
  }
  return {
    type: 'web_search_20250305',
    name: 'web_search',
    max_uses: maxUses,
    ...(allowedDomains && { allowed_domains: allowedDomains }),
    ...(blockedDomains && { blocked_domains: blockedDomains }),
    ...(userLocation && { user_location: { type: 'approximate', ...userLocation } }),
  };
}
