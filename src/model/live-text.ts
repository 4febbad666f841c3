import { randomBytes } from 'node:crypto';
import { tail } from '../common/text.js';
import type { Attempt } from '../log/attempt.js';

const TAIL_CHARS = 4000;

/** Puts the end of a reply's text into the checkpoint, where followers read it. That adds nothing to history. */
export function publishText({ checkpoint }: Attempt): (kind: 'text' | 'thinking', piece: string) => void {
  const sample = randomBytes(4).toString('hex');
  return (kind, piece) => {
    const { from, text } = checkpoint[kind] ?? { from: 0, text: '' };
    const end = tail(text + piece, TAIL_CHARS);
    checkpoint.sample = sample;
    checkpoint[kind] = { from: from + text.length + piece.length - end.length, text: end };
  };
}

export function withdrawText({ checkpoint }: Attempt): void {
  Object.assign(checkpoint, { sample: undefined, text: undefined, thinking: undefined });
}
