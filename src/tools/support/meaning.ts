import { ToolError } from '../../agent/errors.js';
import { type Passage, searchableText } from './passages.js';

/** Returns one vector for each text, in order. */
export type Embed = (texts: string[], options: { signal: AbortSignal }) => Promise<ArrayLike<number>[]>;

const BATCH_SIZE = 64;

/** Ranks passages by how near their vectors are to the query's. A text is embedded once, since that costs money. */
export class MeaningIndex {
  private readonly vectors = new Map<string, Float32Array>();

  constructor(private readonly embed: Embed) {}

  async rank(passages: Passage[], query: string, signal: AbortSignal): Promise<Passage[]> {
    await this.keepOnly(new Set(passages.map(searchableText)), signal);
    const [wanted] = await this.embedAndNormalise([query], signal);
    return passages
      .map((passage) => ({ passage, score: dot(wanted, this.vectors.get(searchableText(passage))) }))
      .filter(({ score }) => score > 0)
      .sort((a, b) => b.score - a.score)
      .map(({ passage }) => passage);
  }

  private async keepOnly(texts: Set<string>, signal: AbortSignal): Promise<void> {
    for (const text of this.vectors.keys()) if (!texts.has(text)) this.vectors.delete(text);
    const missing = [...texts].filter((text) => !this.vectors.has(text));
    while (missing.length > 0) {
      const batch = missing.splice(0, BATCH_SIZE);
      const vectors = await this.embedAndNormalise(batch, signal);
      vectors.forEach((vector, index) => this.vectors.set(String(batch[index]), vector));
    }
  }

  private async embedAndNormalise(texts: string[], signal: AbortSignal): Promise<Float32Array[]> {
    signal.throwIfAborted();
    const vectors = await this.embed(texts, { signal });
    if (vectors?.length !== texts.length || !vectors.every((vector) => vector?.length > 0)) {
      throw new ToolError("The tool's embed function must return one vector for each text.");
    }
    return vectors.map((numbers) => {
      const vector = Float32Array.from(numbers);
      const length = Math.sqrt(dot(vector, vector));
      return vector.map((part) => part / length);
    });
  }
}

function dot(a: Float32Array | undefined, b: Float32Array | undefined): number {
  if (!a || a.length !== b?.length) throw new ToolError("The tool's embed function returned vectors of two sizes.");
  return a.reduce((sum, part, index) => sum + part * (b[index] ?? 0), 0);
}
