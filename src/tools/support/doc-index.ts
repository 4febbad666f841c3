import { readFile } from 'node:fs/promises';
import { setImmediate } from 'node:timers/promises';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import MiniSearch from 'minisearch';
import pLimit from 'p-limit';
import pTimeout from 'p-timeout';
import { type Embed, MeaningIndex } from './meaning.js';
import { type Passage, splitIntoPassages, searchableText } from './passages.js';
import { holdsPrivateKey } from './private-files.js';
import { type Entry, Root } from './root.js';
import { COMMON_TERMS, toTerms } from './terms.js';

const DOCUMENT_NAME = /\.(md|markdown|mdx|txt|text|rst|adoc)$/i;
const MAX_FILE_BYTES = 10_000_000;

export interface Findings {
  /** The best passage comes first. */
  passages: Passage[];
  documents: number;
  /** Documents that were not searched, each with the reason. */
  skipped: string[];
}

interface Indexed {
  version: string;
  ids: number[];
  problem?: string;
}

/** The passages of a folder, in memory, brought up to date before each search. */
export class DocIndex {
  private readonly files = new Map<string, Indexed>();
  private readonly passages = new Map<number, Passage>();
  private readonly keywords = new MiniSearch<{ id: number; text: string }>({ fields: ['text'], tokenize: toTerms });
  private readonly meaning: MeaningIndex | undefined;
  private readonly oneAtATime = pLimit(1);
  private nextId = 0;

  constructor(
    private readonly folder: string,
    embed?: Embed,
  ) {
    this.meaning = embed && new MeaningIndex(embed);
  }

  search(query: string, signal: AbortSignal): Promise<Findings> {
    return this.oneAtATime(async () => {
      await this.refresh(signal);
      const byMeaning = this.meaning?.rank([...this.passages.values()], query, signal);
      // An `embed` that hangs and ignores its signal must not block every later search.
      const ranked = byMeaning ? await pTimeout(byMeaning, { milliseconds: Infinity, signal }) : [];
      const skipped = [...this.files].flatMap(([path, { problem }]) => (problem ? `${path} (${problem})` : []));
      return { passages: fuse([ranked, this.rankByKeywords(query)]), documents: this.files.size, skipped };
    });
  }

  private rankByKeywords(query: string): Passage[] {
    // Prefixes and near spellings stand in for a stemmer in the languages that have none here.
    const hits = this.keywords.search(query, {
      prefix: (term) => /^\D{4,}$/.test(term),
      fuzzy: (term) => /^\D{6,}$/.test(term) && 0.2,
      maxFuzzy: 2,
      boostTerm: (term) => (COMMON_TERMS.has(term) ? 0.1 : 1),
    });
    // MiniSearch multiplies BM25 by the number of terms that match, which lets "how do I" outweigh "refund".
    const score = (hit: (typeof hits)[number]) => hit.score / hit.queryTerms.length;
    return hits.sort((a, b) => score(b) - score(a)).flatMap(({ id }) => this.passages.get(id as number) ?? []);
  }

  private async refresh(signal: AbortSignal): Promise<void> {
    const gone = new Set(this.files.keys());
    for await (const entry of (await Root.open(this.folder)).walk()) {
      signal.throwIfAborted();
      if (!entry.stats.isFile() || !DOCUMENT_NAME.test(entry.path)) continue;
      gone.delete(entry.path);
      const version = [entry.stats.ino, entry.stats.size, entry.stats.mtimeMs, entry.stats.ctimeMs].join();
      if (this.files.get(entry.path)?.version === version) continue;
      await this.removeFile(entry.path);
      this.files.set(entry.path, { version, ...(await this.addFile(entry)) });
    }
    for (const path of gone) await this.removeFile(path);
  }

  private async addFile({ path, realPath, stats }: Entry): Promise<Omit<Indexed, 'version'>> {
    if (stats.size > MAX_FILE_BYTES) return { ids: [], problem: `over ${MAX_FILE_BYTES / 1e6} MB` };
    const text = await readFile(realPath).then(legacyHookDecode, () => undefined);
    if (text === undefined || text.includes('\0')) return { ids: [], problem: 'not readable as text' };
    if (holdsPrivateKey(text)) return { ids: [], problem: 'holds a private key' };
    const ids = [];
    for (const passage of splitIntoPassages(path, text)) {
      const id = this.nextId++;
      this.passages.set(id, passage);
      this.keywords.add({ id, text: searchableText(passage) });
      ids.push(id);
      // Yielding the thread lets the worker send its heartbeats.
      await setImmediate();
    }
    return { ids };
  }

  private async removeFile(path: string): Promise<void> {
    for (const id of this.files.get(path)?.ids ?? []) {
      // The cheaper `discard` leaves counts behind that skew the next search.
      const passage = this.passages.get(id);
      if (passage) this.keywords.remove({ id, text: searchableText(passage) });
      this.passages.delete(id);
      await setImmediate();
    }
    this.files.delete(path);
  }
}

/** Merges by reciprocal rank fusion, which needs no common scale between the rankings. */
function fuse(rankings: Passage[][]): Passage[] {
  const scores = new Map<Passage, number>();
  for (const ranking of rankings) {
    ranking.slice(0, 50).forEach((passage, rank) => scores.set(passage, (scores.get(passage) ?? 0) + 1 / (2 + rank)));
  }
  return [...scores].sort(([, a], [, b]) => b - a).map(([passage]) => passage);
}
