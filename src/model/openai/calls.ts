import { isJsonObject } from '../bridge/blocks.js';

/** A piece of a tool call. Any field may be missing, depending on the server. */
export interface CallDelta {
  index?: number | null;
  id?: string | null;
  function?: { name?: string | null; arguments?: string | object | null } | null;
  /** Holds Gemini's thought signature. */
  extra_content?: object | null;
}

export interface PartialCall {
  index: CallDelta['index'];
  id: string;
  name: string;
  json: string;
  extra?: object | null;
}

export function addDelta(calls: PartialCall[], delta: CallDelta): void {
  const { index, extra_content: extra } = delta;
  const [id, name, piece] = [delta.id ?? '', delta.function?.name ?? '', delta.function?.arguments ?? ''];
  const json = typeof piece === 'string' ? piece : JSON.stringify(piece);
  const candidates = calls.filter((call) => typeof index !== 'number' || call.index === index);
  const call = candidates.findLast((other) => id && other.id === id) ?? candidates.at(-1);
  const next = { index, id, name, json, extra };
  if (!call || startsAnother(call, next)) return void calls.push(next);
  call.id ||= id;
  call.name ||= name;
  call.json += json;
  call.extra ??= extra;
}

/** Some servers give every call the same index, and others repeat the name in every piece of one call. */
function startsAnother(call: PartialCall, next: PartialCall): boolean {
  if (!next.name || !call.name) return false;
  if (next.name !== call.name || (next.id && call.id && next.id !== call.id)) return true;
  return next.json.trimStart().startsWith('{') && isJsonObject(call.json);
}
