import type Anthropic from '@anthropic-ai/sdk';
import { UsageError } from '../common/errors.js';
import { requireCounts } from './support/built-in.js';

export interface WebSearchOptions {
  /** Searches in one request, each of which is billed. Default 5. */
  maxUses?: number;
  allowedDomains?: string[];
  blockedDomains?: string[];
  userLocation?: Omit<Anthropic.UserLocation, 'type'>;
}

/** Anthropic's server tool. Later versions filter results in a code sandbox, which not every model or cloud has. */
export function webSearch(options: WebSearchOptions = {}): Anthropic.WebSearchTool20250305 {
  const { maxUses = 5, allowedDomains, blockedDomains, userLocation } = options;
  requireCounts('webSearch', { maxUses });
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
