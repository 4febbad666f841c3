/** Stores a batch's items, and reads them back, a page at a time. */
import type { Client } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import { UsageError } from '../../common/errors.js';
import { PDF } from '../../common/media.js';
import { brief } from '../../common/text.js';
import { getConverter } from '../live.js';
import { decode, retrieve, store } from '../payloads/decode.js';
import { toTarget } from '../payloads/ownership.js';
import { promptToText, type ResultContent } from '../../log/content.js';
import type { Claim } from '../../log/entries.js';
import { measure, payloadLimits } from '../../log/size.js';
import type { Attachment } from '../../table/attach.js';
import type { BatchItem, Items, Page } from '../../jobs/batch.js';

const PAGE = { items: 500, bytes: 2e6 };
const MAX_INLINE_BYTES = 100_000;
const LARGE_FILE_BYTES = 8000;

const countBytes = (value: unknown) => Buffer.byteLength(JSON.stringify(value));

/** Stores a prompt with files by itself, so that reading a batch's rows does not read their files. */
export async function storeFiles(client: Client, batch: string, prompt: ResultContent) {
  const converter = getConverter(client);
  const isLarge = typeof prompt !== 'string' && measure(prompt).bytes >= LARGE_FILE_BYTES;
  const stored = isLarge && converter.externalStorage && (await store(converter, prompt, toTarget(client, batch)));
  return stored ? { prompt: brief(promptToText(prompt), 1000), stored } : { prompt };
}

/** Nothing if the file has to become a block first: an image, which is scaled, or a file that is not worth storing. */
export async function storeAttachment(client: Client, batch: string, { title, type, bytes }: Attachment, text: string) {
  const converter = getConverter(client);
  if ((type && type !== PDF) || bytes.length < LARGE_FILE_BYTES || !converter.externalStorage) return undefined;
  const stored = await store(converter, bytes, toTarget(client, batch));
  return stored && { prompt: brief(`[document ${title}] ${text}`, 1000), stored, file: { title, type, text } };
}

export async function storeItems(
  client: Client,
  batch: string,
  items: Iterable<BatchItem> | AsyncIterable<BatchItem>,
): Promise<Items> {
  const converter = getConverter(client);
  const pages: Page[] = [];
  let open = { items: [] as BatchItem[], bytes: 0 };
  async function closePage(): Promise<void> {
    const claim = await store(converter, open.items, toTarget(client, batch));
    if (!claim) return;
    pages.push({ claim, count: open.items.length });
    open = { items: [], bytes: 0 };
  }
  for await (const item of items) {
    open.items.push(item);
    // Rows that fitted at their first launch must fit at the next.
    open.bytes += countBytes({ ...item, hasRun: undefined });
    if (converter.externalStorage && (open.items.length >= PAGE.items || open.bytes > PAGE.bytes)) await closePage();
    if (open.bytes > (converter.externalStorage ? PAGE.bytes : payloadLimits(false).prompt)) throw tooLarge();
  }
  if (converter.externalStorage && open.bytes > (pages.length > 0 ? 0 : MAX_INLINE_BYTES)) await closePage();
  if (pages.length > 0 && open.items.length > 0) throw tooLarge();
  return pages.length > 0 ? { pages } : { items: open.items };
}

const tooLarge = () =>
  new UsageError(
    `Without storage for payloads, the items of a batch may take ${payloadLimits(false).prompt} bytes together. Set LONGHAUL_PAYLOAD_DIR for workers and clients, or split the batch.`,
  );

export async function load<T>(client: Client, claim: Claim): Promise<T> {
  const converter = getConverter(client);
  return (await decode<T>(converter, { payloads: [await retrieve(converter, claim)] })) as T;
}

/** In their order, a page at a time. */
export async function* readItems(client: Client, { items = [], pages = [] }: Items): AsyncGenerator<BatchItem[]> {
  for (let from = 0; from < items.length; from += PAGE.items) yield items.slice(from, from + PAGE.items);
  for (const { claim } of pages) yield await load<BatchItem[]>(client, claim);
}

const recentPages = new LRUCache<string, Promise<BatchItem[]>>({ max: 8, ttl: 60_000, ttlAutopurge: true });

/** A page's runs start a few at a time, so the page is kept for a while. */
export async function findItem(client: Client, page: Claim, id: string): Promise<BatchItem | undefined> {
  const key = JSON.stringify(page);
  const items = recentPages.get(key) ?? load<BatchItem[]>(client, page);
  recentPages.set(key, items);
  items.catch(() => recentPages.delete(key));
  return (await items).find((item) => item.id === id);
}

export async function readWholePrompt(client: Client, { prompt, stored, file }: BatchItem): Promise<ResultContent> {
  if (!stored) return prompt;
  if (!file) return load<ResultContent>(client, stored);
  const { toBlock } = await import('../../table/attach.js');
  return [await toBlock({ ...file, bytes: await load<Uint8Array>(client, stored) }), { type: 'text', text: file.text }];
}

/** A row's own fields go over those that the batch gives to every run. */
export function mergeContext(shared: unknown, own: unknown): unknown {
  const isObject = (value: unknown): value is object => typeof value === 'object' && !!value && !Array.isArray(value);
  return isObject(shared) && isObject(own) ? { ...shared, ...own } : (own ?? shared);
}
