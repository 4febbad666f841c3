import { randomBytes } from 'node:crypto';
import { UNPARSED_INPUT } from '../../agent/tool.js';
import { parseJson } from '../../common/json.js';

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
  return next.json.trimStart().startsWith('{') && isObject(call.json);
}

/** Gives each call an id that any back end takes, and a JSON object as input, kept as text so no number is rounded. */
export function finishedCalls(calls: PartialCall[]): Omit<PartialCall, 'index'>[] {
  return calls.map(({ id, name, json, extra }, position) => ({
    id: /^[\w-]+$/.test(id) && calls.findIndex((other) => other.id === id) === position ? id : newId(),
    name: name.replace(/[^\w-]/g, '_').slice(0, 64) || 'unnamed',
    json: isObject(json) ? json : JSON.stringify(json.trim() ? { [UNPARSED_INPUT]: json } : {}),
    extra,
  }));
}

// Mistral's chat template takes only ids of nine letters and digits.
const newId = () => randomBytes(5).toString('hex').slice(0, 9);

const isObject = (json: string) => json.trimStart().startsWith('{') && parseJson(json) !== undefined;
