/** A request that the model cannot take would fail again with every later message. So the next message sets it aside. */
import type { RunError } from '../common/errors.js';
import { brief } from '../common/text.js';
import { hasMedia, promptToText, removeMedia, type ResultContent, toolUses } from './content.js';
import { deliverable } from './context.js';
import type { Discarded, Overflow, Rejection, SetAside } from './entries.js';
import type { Item } from './log.js';
import type { RunState } from './state.js';

const MAX_KEPT_CHARS = 2000;
const FILTERED = /content[ _-]?(filter|management|policy)/i;
const ABOUT_A_FILE = /\b(image|pdf|document|file|attachment|base64|media)|\bmessages\.\d/i;

export const isRefusal = ({ type, message }: RunError): boolean =>
  type === 'Refusal' || (type === 'BadRequest' && FILTERED.test(message));

const isLong = (message: ResultContent) => hasMedia(message) || promptToText(message).length > MAX_KEPT_CHARS;

/** A bad key or a wrong setting is no fault of a message, which therefore stays. */
export function findRejection(state: RunState, { type, error, heard }: Discarded | Overflow): Rejection | undefined {
  const sent = deliverable(state).slice(0, heard);
  const rejection = { reason: brief(error.message, 300), messages: sent.length };
  if (isRefusal(error)) return { ...rejection, cause: 'refused' };
  if (type === 'overflow') return sent.some(isLong) ? { ...rejection, cause: 'tooLong' } : undefined;
  const isAboutFile = error.type === 'BadRequest' && ABOUT_A_FILE.test(error.message) && sent.some(hasMedia);
  return isAboutFile ? { ...rejection, cause: 'file' } : undefined;
}

/** Without a newer message the request is sent again as it was, since whoever resumes may have mended its cause. */
export const findSuperseded = ({ rejection, inbox }: RunState): Rejection | undefined =>
  rejection && inbox.length > rejection.messages ? rejection : undefined;

export function withoutRejected(inbox: ResultContent[], rejection: Rejection | undefined): ResultContent[] {
  return inbox.map((message, index) =>
    rejection && index < rejection.messages ? toNotice(message, rejection) : message,
  );
}

function toNotice(message: ResultContent, { cause, reason }: Rejection): ResultContent {
  if (cause === 'file') return removeMedia(message, reason);
  if (cause === 'refused') return '[A message of the user was set aside, because the request with it was refused.]';
  if (!isLong(message)) return message;
  const start = brief(promptToText(message), hasMedia(message) ? MAX_KEPT_CHARS / 2 : 200);
  return `[A message of the user was set aside, because it is too long for you. Tell them if it matters. It began: ${start}]`;
}

export function takeSetAside(state: RunState, entry: SetAside): void {
  state.inbox = withoutRejected(state.inbox, entry);
  state.rejection = undefined;
  // The cause may also be something earlier in a turn that has no answer yet.
  const isInTurn = state.stop !== undefined && state.stop !== 'answer';
  state.mayBeRefused = (entry.cause === 'refused' && !entry.wholeTurn && isInTurn) || undefined;
  if (entry.wholeTurn) Object.assign(state, { serverCallOpen: false, stop: undefined });
  if (entry.cause === 'tooLong') state.context.overflowed = false;
}

/** Only the end of the context changes, so the signatures on earlier thinking still hold. */
export function setItemsAside(items: Item[], { cause, wholeTurn }: SetAside): Item[] {
  if (cause !== 'refused') return items;
  if (wholeTurn) return withoutLastTurn(items);
  const lastReply = items.findLastIndex(({ type }) => type === 'reply');
  const content = '[This result was set aside, because the request with it was refused. Do not repeat the call.]';
  return items.map((item, index) =>
    item.type === 'result' && index > lastReply && !item.interrupted ? { ...item, content } : item,
  );
}

/** The calls have had their effects, so the model must still know that it made them. */
function withoutLastTurn(items: Item[]): Item[] {
  const isAnswer = (item: Item) => item.type === 'reply' && !item.content.some(({ type }) => type.endsWith('tool_use'));
  const start = items.findLastIndex(isAnswer) + 1;
  const tools = items.slice(start).flatMap((item) => (item.type === 'reply' ? toolUses(item.content) : []));
  const names = [...new Set(tools.map(({ name }) => name))].join(', ');
  const calls = names && ` In it you had used these tools, which may have had their effects: ${names}.`;
  const pinned = items.slice(start).filter(({ type, pin }) => type === 'note' && pin);
  return [
    ...items.slice(0, start),
    ...pinned,
    { type: 'note', text: `[A turn was set aside, because it was refused.${calls}]` },
  ];
}

/** For the user. */
export function describeSetAside({ cause, reason, wholeTurn, messages }: SetAside): string {
  const message = cause === 'file' ? "An earlier message's file" : 'An earlier message';
  const what = wholeTurn ? 'The unfinished turn' : messages > 0 ? message : 'What the latest calls gave';
  return `${what} was set aside, so that the conversation can go on. ${reason}`;
}
