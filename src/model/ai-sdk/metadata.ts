/**
 * Providers want their own metadata back with each part of a reply, such as a signature. It is kept in the reply's first
 * block, by the position of the block that it belongs to. That block counts as thinking, so it goes when thinking does.
 */
import type { SharedV3ProviderMetadata } from '@ai-sdk/provider';
import type Anthropic from '@anthropic-ai/sdk';
import { parseJson } from '../../common/json.js';

export type Metadata = Record<number, SharedV3ProviderMetadata | undefined>;

/** CacheMarks the thinking that came through the adapter. */
export const SIGNATURE = 'ai-sdk';

export const toMetadataBlock = (metadata: Metadata) =>
  ({ type: 'redacted_thinking', data: JSON.stringify({ [SIGNATURE]: metadata }) }) as const;

export const readMetadata = ([first]: Anthropic.ContentBlockParam[]): Metadata =>
  (first?.type === 'redacted_thinking' && (Object(parseJson(first.data))[SIGNATURE] as Metadata | undefined)) || {};

/** A later part may add to what an earlier one said. */
export function addMetadata(metadata: Metadata, index: number, more: SharedV3ProviderMetadata = {}): void {
  for (const [provider, fields] of Object.entries(more)) {
    const given = Object.entries(fields ?? {}).filter(([, value]) => value !== null && value !== undefined);
    metadata[index] = {
      ...metadata[index],
      [provider]: { ...metadata[index]?.[provider], ...Object.fromEntries(given) },
    };
  }
}
