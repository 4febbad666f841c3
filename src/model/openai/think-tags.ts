const [OPEN, CLOSE] = ['<think>', '</think>'];

/** `retract` says that all the text so far, which it repeats, was thinking. */
export interface Piece {
  kind: 'text' | 'think' | 'retract';
  words: string;
}

/** Splits off the thinking that a local model writes before its answer. Tags later in the answer stay text. */
export class ThinkTags {
  #state: 'start' | 'thinking' | 'unsure' | 'gap' | 'answer' = 'start';
  #held = '';
  #shown = '';

  /** `mayBeOpen` says that the reply may start inside the tag, which some chat templates open in the prompt. */
  *read(words: string, mayBeOpen: boolean): Generator<Piece> {
    this.#held += words;
    if (this.#state === 'start') this.#begin(mayBeOpen);
    if (this.#state === 'unsure' && !mayBeOpen) this.#state = 'answer';
    if (this.#state === 'thinking' || this.#state === 'unsure') yield* this.#seekClose();
    if (this.#state === 'gap') {
      this.#held = this.#held.trimStart();
      if (this.#held) this.#state = 'answer';
    }
    if (this.#state === 'answer') yield this.flush();
  }

  /** Releases the first `length` of the characters that were held back as a possible tag. */
  flush(length = this.#held.length): Piece {
    const words = this.#held.slice(0, length);
    this.#held = this.#held.slice(length);
    if (this.#state === 'unsure') this.#shown += words;
    return { kind: this.#state === 'thinking' ? 'think' : 'text', words };
  }

  #begin(mayBeOpen: boolean): void {
    const start = this.#held.trimStart();
    if (start.startsWith(OPEN)) [this.#state, this.#held] = ['thinking', start.slice(OPEN.length)];
    // A reply that begins as JSON or code is an answer.
    else if (!OPEN.startsWith(start)) this.#state = mayBeOpen && !/^[{["`]/.test(start) ? 'unsure' : 'answer';
  }

  *#seekClose(): Generator<Piece> {
    const at = this.#held.indexOf(CLOSE);
    const last = this.#held.lastIndexOf('<');
    const mayBeTag = last >= 0 && CLOSE.startsWith(this.#held.slice(last));
    yield this.flush(at >= 0 ? at : mayBeTag ? last : undefined);
    if (at < 0) return;
    if (this.#state === 'unsure') {
      // An answer may be about the tag: it then names the opening one too, or quotes it, or has it in mid-sentence.
      if (this.#shown.includes(OPEN) || /([`]|\s["'(]|\w )$/.test(this.#shown)) return void (this.#state = 'answer');
      if (this.#shown) yield { kind: 'retract', words: this.#shown };
    }
    [this.#state, this.#held] = ['gap', this.#held.slice(CLOSE.length)];
  }
}
