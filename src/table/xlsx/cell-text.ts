import { toLf } from '../text.js';

/** Gathers a cell's value, which rich text splits into runs. */
export class CellText {
  #text = '';
  #isValue = false;
  /** Japanese text comes with a guide to its sound, which is no part of it. */
  #isGuide = false;

  open(tag: string): void {
    if (tag === 'rPh') this.#isGuide = true;
    this.#isValue = (tag === 't' || tag === 'v') && !this.#isGuide;
  }

  add(text: string): void {
    if (this.#isValue) this.#text += text;
  }

  close(tag: string): void {
    if (tag === 'rPh') this.#isGuide = false;
    this.#isValue = false;
  }

  /** Excel writes a character that XML lacks as `_x000D_`. */
  take(): string {
    const text = this.#text.replace(/_x([\da-f]{4})_/gi, (_, code: string) => String.fromCharCode(parseInt(code, 16)));
    this.#text = '';
    return toLf(text);
  }
}
