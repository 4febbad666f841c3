/** How pins enter the context, and which of them a summary keeps. */
import type { Item } from './log.js';
import type { Pin, Pinned } from './pin.js';
import { addSize, measure, type Size } from './size.js';
import type { ResultContent } from './content.js';
import type { RunState } from './state.js';

/** While a server tool's call is open, the API takes no text, so a note waits for a later call. */
export function findNewPins({ pinned = [], serverCallOpen }: RunState, pins: Pin[] = []): Pin[] {
  return pins.filter(({ name, text }) => !pinned.some((each) => each.name === name) && !(text && serverCallOpen));
}

export function takePins(state: RunState, pins: Pin[] | undefined, result: ResultContent = ''): void {
  for (const { name, text } of findNewPins(state, pins)) {
    state.pinned = [...(state.pinned ?? []), { name, ...measure(text ?? result) }];
    if (text) Object.assign(state.context, addSize(state.context, measure(text)));
  }
}

export const toNotes = (pins: Pin[]): Item[] =>
  pins.flatMap(({ name, text }) => (text ? { type: 'note', text, pin: name } : []));

/** Those that a summary keeps: the first, and as many of the latest as there is room for. Others can come again. */
export function keepPins({ pinned: [first, ...later] = [] }: RunState, room: number): Pinned[] {
  let left = room;
  return first
    ? [
        first,
        ...later
          .toReversed()
          .filter(({ bytes }) => (left -= bytes) >= 0)
          .toReversed(),
      ]
    : [];
}

export const sumPins = (pinned: Pinned[] = []): Size => pinned.reduce(addSize, { tokens: 0, bytes: 0 });
