/** A reply's text reaches followers through the checkpoint, which adds nothing to history. */
import { randomBytes } from 'node:crypto';
import { tail } from '../common/text.js';
import type { Attempt, Checkpoint, Tail } from '../log/attempt.js';

export function publishText(attempt: Attempt): (kind: 'text' | 'thinking', piece: string) => void {
  const { checkpoint } = attempt;
  const sample = randomBytes(4).toString('hex');
  return (kind, piece) => {
    checkpoint.sample = sample;
    checkpoint[kind] = { from: 0, text: (checkpoint[kind]?.text ?? '') + piece };
    attempt.publish();
  };
}

export function withdrawText({ checkpoint }: Attempt): void {
  Object.assign(checkpoint, { sample: undefined, text: undefined, thinking: undefined });
}

/** The log's entry for an attempt that is cancelled. The user has read its text so far, so that is kept. */
export function toCancelled({ ifCutOff, text }: Checkpoint): Checkpoint['ifCutOff'] {
  return ifCutOff?.type === 'wasted' && text ? { ...ifCutOff, text: text.text.toWellFormed() } : ifCutOff;
}

/** The checkpoint with only the last `chars` characters of its text, and of its thinking. */
export function trimText(checkpoint: Checkpoint, chars: number): Checkpoint {
  function trim({ from, text }: Tail): Tail {
    const end = tail(text, chars);
    return { from: from + text.length - end.length, text: end };
  }
  const { text, thinking } = checkpoint;
  return { ...checkpoint, text: text && trim(text), thinking: thinking && trim(thinking) };
}
