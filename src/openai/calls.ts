import { randomBytes } from 'node:crypto';
import { UNPARSED_INPUT } from '../agents/tool.js';

/** A piece of a tool call. Some server or other leaves out each of these fields. */
export interface CallDelta {
  index?: number | null;
  id?: string | null;
  function?: { name?: string | null; arguments?: string | object | null } | null;
}

export interface PartialCall {
  index: CallDelta['index'];
  id: string;
  name: string;
  json: string;
}

export function addDelta(calls: PartialCall[], delta: CallDelta): void {
  const { index } = delta;
  const [id, name, piece] = [delta.id ?? '', delta.function?.name ?? '', delta.function?.arguments ?? ''];
  const json = typeof piece === 'string' ? piece : JSON.stringify(piece);
  const candidates = calls.filter((call) => typeof index !== 'number' || call.index === index);
  const call = candidates.findLast((other) => id && other.id === id) ?? candidates.at(-1);
  const next = { index, id, name, json };
  if (!call || startsAnother(call, next)) calls.push(next);
  else Object.assign(call, { id: call.id || id, name: call.name || name, json: call.json + json });
}

/** Some servers give every call the same index, and others repeat the name in every piece of one call. */
function startsAnother(call: PartialCall, next: PartialCall): boolean {
  if (!next.name || !call.name) return false;
  if (next.name !== call.name || (next.id && call.id && next.id !== call.id)) return true;
  return next.json.trimStart().startsWith('{') && parseObject(call.json) !== undefined;
}

/** Each has an id of its own that any back end takes, and an object for its input. */
export function finishedCalls(calls: PartialCall[]): { id: string; name: string; input: object }[] {
  return calls.map(({ id, name, json }, position) => ({
    id: /^[\w-]+$/.test(id) && calls.findIndex((other) => other.id === id) === position ? id : newId(),
    name: name.replace(/[^\w-]/g, '_').slice(0, 64) || 'unnamed',
    input: parseObject(json.trim() || '{}') ?? { [UNPARSED_INPUT]: json },
  }));
}

// Mistral's chat template takes only ids of nine letters and digits.
const newId = () => randomBytes(5).toString('hex').slice(0, 9);

function parseObject(json: string): object | undefined {
  try {
    const value: unknown = JSON.parse(json);
    return typeof value === 'object' && value !== null && !Array.isArray(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
