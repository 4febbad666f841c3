/** Checks what a user gives to a batch, and makes items of it. Nothing is paid for before all of it has passed. */
import { createHash } from 'node:crypto';
import { pMapIterable } from 'p-map';
import { stringify } from 'safe-stable-stringify';
import type { Agent } from '../../agent/agent.js';
import { checkContext, checkLabels, type Link, readUserPrompt } from '../link.js';
import { UsageError } from '../../common/errors.js';
import { checkArgument, is } from '../../common/options.js';
import { brief } from '../../common/text.js';
import { type Prompt, promptToText } from '../../log/content.js';
import type { Labels } from '../../log/labels.js';
import type { Attachment } from '../../table/attach.js';
import type { Row } from '../../table/rows.js';
import { mergeContext, storeAttachment, storeFiles } from '../../history/batch/items.js';
import { type BatchItem, MAX_ROWS } from '../../jobs/batch.js';

const MAX_KEY_CHARS = 4096;
/** Files are stored a few at a time, so that the disk is never idle. */
const AT_ONCE = 8;

/** With a `key`, the run's id is `BATCH/KEY`, shortened if it is long. Its `context` and `labels` go over the batch's. */
export type Item<Context = unknown> =
  | Prompt
  | {
      key?: string | number;
      prompt: Prompt;
      context?: Context extends object ? Partial<Context> : Context;
      labels?: Labels;
    };

export type GivenItems<Context = unknown> = Iterable<Item<Context>> | AsyncIterable<Item<Context>>;

interface Intake {
  batch: string;
  agent: Agent | string | undefined;
  context: unknown;
  labels: Labels | undefined;
}

/** The rows of a folder come with an `attachment`. */
const ITEM = is.options<Omit<Row, 'withheld'>>({
  key: is.anything,
  prompt: is.required(is.anything),
  context: is.anything,
  labels: is.object,
  attachment: is.having('bytes', 'a file that longhaul has read'),
});

const hash = (data: string | Uint8Array) => createHash('sha256').update(data).digest('hex').slice(0, 12);

export async function* toItems(link: Link, given: GivenItems, intake: Intake): AsyncGenerator<BatchItem> {
  if (typeof given !== 'object' || !given || !(Symbol.iterator in given || Symbol.asyncIterator in given))
    throw new UsageError('The items of a batch must be a list.');
  if (Array.isArray(given) && given.length > MAX_ROWS) throw tooMany();
  const copies = new Map<string, number>();
  const ids = new Set<string>();

  /** Without a key, the id comes from the item itself, so that a second launch finds it even if it has moved. */
  function name(key: unknown, text: string): string {
    if (key !== undefined) return checkKey(key);
    const digest = hash(text);
    const copy = (copies.get(digest) ?? 0) + 1;
    copies.set(digest, copy);
    return hash(`${intake.batch}\n${copy}\n${text}`);
  }

  async function toItem(item: Item, index: number): Promise<BatchItem> {
    if (index >= MAX_ROWS) throw tooMany();
    const { key, prompt: raw, context, labels, attachment } = (isRow(item) ? item : { prompt: item }) as Row;
    try {
      if (isRow(item)) checkArgument('startBatch()', 'item', item, ITEM);
      const text = toText(attachment ? [hash(attachment.bytes), raw] : raw, context);
      if (labels) checkLabels({ ...intake.labels, ...labels });
      // Labels stay out of the id, so that a row whose labels change is refused, and not paid for again.
      const digest = hash(labels && Object.keys(labels).length > 0 ? stringify([text, labels]) : text);
      const id = `${intake.batch}/${name(key, text)}`;
      if (ids.has(id)) throw new UsageError('An earlier item has the same key. Give each its own.');
      ids.add(id);
      await checkContext(intake.agent, mergeContext(intake.context, context));
      return { id, context, labels, digest, ...(await storePrompt(link, intake.batch, raw, attachment)) };
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      const named = key === undefined ? '' : ` (${brief(String(key), 60)})`;
      throw new UsageError(`In item ${index + 1}${named} of the batch: ${error.message}`);
    }
  }

  const pending = new Set<Promise<unknown>>();
  function begin(item: Item, index: number): Promise<BatchItem> {
    const work = toItem(item, index).finally(() => pending.delete(work));
    pending.add(work);
    return work;
  }

  try {
    yield* pMapIterable(given, begin, { concurrency: AT_ONCE });
  } finally {
    // After an error the caller removes what was stored, so nothing may still be on its way.
    await Promise.allSettled(pending);
  }
  if (ids.size === 0) throw new UsageError('The batch has no items. Give it at least one.');
}

async function storePrompt(link: Link, batch: string, given: Prompt, attachment?: Attachment) {
  const prompt = await readUserPrompt(link, 'prompt', given);
  if (!attachment) return storeFiles(link.temporal, batch, prompt);
  const stored = await storeAttachment(link.temporal, batch, attachment, promptToText(prompt));
  if (stored) return stored;
  const block = await (await import('../../table/attach.js')).toBlock(attachment);
  return storeFiles(link.temporal, batch, await readUserPrompt(link, 'prompt', [block, prompt].flat()));
}

/** Equal items give equal texts. A file stands in it as its hash, which is much quicker than escaping it as JSON. */
function toText(prompt: Prompt, context: unknown): string {
  if (typeof prompt === 'string') return context === undefined ? prompt : stringify([prompt, context]);
  return (
    stringify([prompt, context], (key, value) => (key === 'data' && typeof value === 'string' ? hash(value) : value)) ??
    ''
  );
}

const isRow = (item: Item): item is Exclude<Item, Prompt> => typeof item === 'object' && !!item && !Array.isArray(item);

const tooMany = () => new UsageError(`A batch takes at most ${MAX_ROWS.toLocaleString('en')} items. Split it.`);

function checkKey(key: unknown): string {
  const text = typeof key === 'string' || typeof key === 'number' ? String(key) : '';
  if (text && text.length <= MAX_KEY_CHARS && text.trim() === text && !/[\p{Cc}\p{Cs}]/u.test(text)) return text;
  throw new UsageError(
    `A key, which for a file is its path, is 1 to ${MAX_KEY_CHARS} characters on one line, with no space at either end.`,
  );
}
