import { stringify } from 'safe-stable-stringify';
import { isThinking, promptToText, removeMedia, type ResultContent } from './content.js';
import { type Retired, samePlace, type Summary } from './entries.js';
import { apply } from './fold.js';
import type { Entry, Item, ResultItem } from './log.js';
import { isNewModel } from './models.js';
import { findNewPins, keepPins, toNotes } from './pinning.js';
import { toProgramItem } from './program.js';
import { setItemsAside } from './set-aside.js';
import { measure } from './size.js';
import type { AgentSpec } from './spec.js';
import { callAt, emptyState, type OpenCall, type RunState } from './state.js';
import { findWarning } from './stuck.js';
import { describeRefusal } from './verdict.js';

/** What the model can still see of a run, and the state that goes with it. */
export interface Transcript {
  state: RunState;
  items: Item[];
}

export function buildTranscript(log: Iterable<Entry>): Transcript {
  const transcript: Transcript = { state: emptyState(), items: [] };
  for (const entry of log) {
    extend(transcript, entry);
    apply(transcript.state, entry);
    const warning = entry.type === 'result' && findWarning(transcript.state);
    if (warning) transcript.items.push({ type: 'note', text: warning });
  }
  return transcript;
}

/** Runs before `apply`, since it needs the inbox and the spec as they were. */
function extend(transcript: Transcript, entry: Entry): void {
  const { items, state } = transcript;
  switch (entry.type) {
    case 'carried':
      return void items.push(...entry.items);
    case 'begun':
      for (const edit of entry.input.edits ?? []) replaceResult(transcript, { type: 'result', ...edit });
      return;
    case 'opened':
      if (state.spec && signedPrefix(state.spec) !== signedPrefix(entry.spec)) dropThinking(transcript);
      return void transcript.items.push(...toNotes(findNewPins(state, entry.pins)));
    case 'reply':
      if (isNewModel(state)) dropThinking(transcript);
      for (const text of state.inbox.slice(0, entry.heard ?? 0)) transcript.items.push({ type: 'user', text });
      transcript.items.push({
        type: 'reply',
        step: entry.step,
        content: entry.content,
        ...(entry.at && { at: entry.at }),
      });
      if (entry.feedback) transcript.items.push({ type: 'note', text: entry.feedback });
      return;
    case 'result': {
      if (state.program) return void items.push(toProgramItem(entry));
      const { type, step, index, id, isError, interrupted, held, replayed } = entry;
      const { input, approvedInput, changed = entry.changed } = callAt(state, entry) ?? {};
      const content = noteEdit(entry.content, { input, approvedInput, changed });
      const pins = findNewPins(state, entry.pins);
      const pin = pins.find(({ text }) => !text)?.name;
      items.push({ type, step, index, id, content, isError, interrupted, held, replayed, pin });
      return void items.push(...toNotes(pins));
    }
    case 'verdict':
      if (entry.refusal) items.push({ type: 'note', text: describeRefusal(entry.refusal) });
      return;
    case 'setAside':
      return void (transcript.items = setItemsAside(items, entry));
    case 'summary':
      return restart(transcript, entry);
    case 'retired':
      return entry.container ? undefined : retire(transcript, entry);
    default:
      return;
  }
}

/** The model's own call keeps its input, so the result says what ran instead. */
export function noteEdit(content: ResultContent, call: Edited): ResultContent {
  const text = describeEdit(call);
  if (!text) return content;
  return typeof content === 'string' ? `${text}\n${content}` : [{ type: 'text', text }, ...content];
}

type Edited = Pick<OpenCall, 'input' | 'approvedInput' | 'changed'>;

/** Fields that a hook has added are left out, since they may come from the context. */
function describeEdit({ input, approvedInput, changed }: Edited): string | undefined {
  if (approvedInput !== undefined && !changed)
    return `[A person changed this call's input to ${JSON.stringify(approvedInput)}, and approved that.]`;
  if (!changed) return undefined;
  const now = Object(changed.input) as Record<string, unknown>;
  const differing = Object.entries(Object(input) as object).flatMap(([name, value]) =>
    stringify(value) !== stringify(now[name]) ? `${name} is ${JSON.stringify(now[name]) ?? 'left out'}` : [],
  );
  return differing.length > 0 ? `[A policy changed this call's input: ${differing.join(', ')}.]` : undefined;
}

/** What a thinking block's signature covers, besides the messages. */
const signedPrefix = ({ system, tools }: AgentSpec) => JSON.stringify([system, tools]);

export const withoutThinking = (items: Item[]): Item[] =>
  items.map((item) =>
    item.type === 'reply' ? { ...item, content: item.content.filter((block) => !isThinking(block)) } : item,
  );

function dropThinking(transcript: Transcript): void {
  transcript.items = withoutThinking(transcript.items);
}

function replaceResult(transcript: Transcript, edit: ResultItem): void {
  transcript.items = transcript.items.map((item) => (item.type === 'result' && samePlace(item, edit) ? edit : item));
  dropThinking(transcript);
}

function retire(transcript: Transcript, { media, messages, reason }: Retired): void {
  transcript.items = transcript.items.map((item) => {
    if (item.type === 'user' && messages === 'heard') return { ...item, text: removeMedia(item.text, reason) };
    if (item.type !== 'result') return item;
    const isRefused = (position: number) => media.some((each) => samePlace(each, item) && each.block === position);
    return { ...item, content: removeMedia(item.content, reason, isRefused) };
  });
  dropThinking(transcript);
}

/** Keeps the pins, the user's first message and as many of the latest as there is room for. The summary covers the others. */
function restart(transcript: Transcript, { text, room }: Summary): void {
  const [first, ...later] = transcript.items.flatMap((item) => (item.type === 'user' ? item : []));
  let left = room;
  const kept = later.toReversed().flatMap((message) => {
    // Where a message's images do not fit, its words may.
    const text = [message.text, promptToText(message.text)].find((form) => measure(form).bytes <= left);
    if (text === undefined) return [];
    left -= measure(text).bytes;
    return [{ ...message, text }];
  });
  const note = `Those are the user's own messages so far. The work on them was replaced by this summary, which you wrote. Go on from it.\n\n<summary>\n${text}\n</summary>`;
  const pinned = keepPins(transcript.state, room).flatMap(({ name }): Item[] => {
    const item = transcript.items.findLast(({ pin }) => pin === name);
    if (!item || item.type === 'reply') return [];
    return [{ type: 'note', text: item.type === 'result' ? item.content : item.text, pin: name }];
  });
  transcript.items = [...pinned, ...(first ? [first] : []), ...kept.toReversed(), { type: 'note', text: note }];
}
