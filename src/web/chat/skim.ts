/**
 * `useChat` posts the whole conversation with each message, uploads included. Only its end is used, so the rest is
 * dropped as it streams. A JSON parser would build each earlier message in memory, however large.
 */
import { HttpError } from '../errors.js';

/** A decision can be in a reply that is not the last message. */
const MAX_KEPT = 20;
const SYNTAX = /["\\[\]{},]/g;

/** The body's JSON, with only the last items of each list at its top. */
export async function skim(body: AsyncIterable<Uint8Array> | null, maxBytes: number): Promise<string> {
  const skimmer = new Skimmer(maxBytes);
  // In Latin-1 a character is a byte, so a chunk may end anywhere.
  for await (const chunk of body ?? []) skimmer.write(Buffer.from(chunk).toString('latin1'));
  return Buffer.from(skimmer.kept, 'latin1').toString();
}

class Skimmer {
  kept = '';
  /** The latest items of the list that is open. */
  #items: string[] | undefined;
  /** The item that is being read, unless it is too large. */
  #item: string | undefined = '';
  #depth = 0;
  #isInString = false;
  #escapedAt = -1;

  constructor(private readonly maxBytes: number) {}

  write(text: string): void {
    let from = 0;
    const cut = (at: number) => {
      this.#add(text.slice(from, at));
      from = at + 1;
    };
    for (const { 0: char, index } of text.matchAll(SYNTAX)) {
      if (index === this.#escapedAt) continue;
      if (char === '\\') this.#escapedAt = index + 1;
      if (char === '"') this.#isInString = !this.#isInString;
      if (this.#isInString) continue;
      if (char === '[' && this.#depth === 1) {
        cut(index);
        this.#items = [];
      } else if (this.#items && this.#depth === 2 && ',]'.includes(char)) {
        cut(index);
        this.#endItem(this.#items, { isLast: char === ']' });
      }
      this.#depth += Number('[{'.includes(char)) - Number(']}'.includes(char));
    }
    cut(text.length);
    this.#escapedAt -= text.length;
  }

  #add(text: string): void {
    if (!this.#items) this.kept += text;
    else if (this.#item !== undefined) this.#item = this.#item.length > this.maxBytes ? undefined : this.#item + text;
    if (this.kept.length > this.maxBytes) throw this.#tooLarge();
  }

  #endItem(items: string[], { isLast }: { isLast: boolean }): void {
    if (this.#item !== undefined) items.push(this.#item);
    else if (isLast) throw this.#tooLarge();
    this.#item = '';
    // Earlier items may take half of the room, which leaves enough for the body's other fields.
    const isTooMuch = () => items.reduce((sum, { length }) => sum + length + 1, 0) > this.maxBytes / 2;
    while (items.length > MAX_KEPT || (items.length > 1 && isTooMuch())) items.shift();
    if (!isLast) return;
    this.#items = undefined;
    this.#add(`[${items.join(',')}]`);
  }

  #tooLarge(): HttpError {
    const message = `A message may have ${this.maxBytes} bytes, with its files in base64. Send fewer or smaller files.`;
    return new HttpError(413, 'TooLarge', message);
  }
}
