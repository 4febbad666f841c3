import type { AgentSpec } from './spec.js';
import type { Call, Step } from './steps.js';

/** Two values that are not the same, and what they are of. A side that has none is absent. */
export interface Difference {
  what: string;
  a?: unknown;
  b?: unknown;
}

const isContainer = (value: unknown): value is Record<string, unknown> => typeof value === 'object' && value !== null;

/** The first place where two JSON values differ, as a path below `what`. The order of keys does not count. */
export function firstDifference(what: string, a: unknown, b: unknown): Difference | undefined {
  if (a === b) return undefined;
  if (!isContainer(a) || !isContainer(b) || Array.isArray(a) !== Array.isArray(b)) return { what, a, b };
  for (const key of new Set([...Object.keys(a), ...Object.keys(b)])) {
    const difference = firstDifference(Array.isArray(a) ? `${what}[${key}]` : `${what}.${key}`, a[key], b[key]);
    if (difference) return difference;
  }
  return undefined;
}

/** Both sides as JSON on one line each, cut to the part around the first character that differs. */
export function excerptSides({ a, b }: Difference, length = 400): [string, string] {
  const [left = '', right = ''] = [a, b].map((side) => JSON.stringify(side));
  let same = 0;
  while (same < left.length && left[same] === right[same]) same++;
  const from = Math.max(left.length, right.length) > length ? Math.max(0, same - Math.round(length * 0.3)) : 0;
  const to = from + length;
  const cut = (text: string) =>
    `${from > 0 ? '…' : ''}${text.slice(from, to)}${text.length > to ? '…' : ''}`.toWellFormed() || '(nothing)';
  return [cut(left), cut(right)];
}

/** Of what the model is sent besides the messages: the first difference in each field. */
export function differencesInSetUp(a: AgentSpec, b: AgentSpec): Difference[] {
  const fields = ['model', 'system', 'tools', 'params', 'maxTokens'] as const;
  return fields.flatMap((field) => firstDifference(field, a[field], b[field]) ?? []);
}

/** In what was said and done. Ids, times and costs differ between any two runs, and do not count. */
export function differencesInStep(a: Step | undefined, b: Step | undefined): Difference[] {
  const calls = Array.from({ length: Math.max(a?.calls.length ?? 0, b?.calls.length ?? 0) }, (_, index) =>
    differencesInCall(`call ${index + 1}`, a?.calls[index], b?.calls[index]),
  );
  return [
    ...ifDifferent("the user's messages", a?.messages, b?.messages),
    ...ifDifferent("the model's text", a?.text || undefined, b?.text || undefined),
    ...calls.flat(),
  ];
}

function differencesInCall(what: string, a: Call | undefined, b: Call | undefined): Difference[] {
  const asked = (call: Call | undefined) => call && { [call.name]: call.input };
  if (!a || !b || firstDifference(what, asked(a), asked(b))) return [{ what, a: asked(a), b: asked(b) }];
  const got = ({ result, isError }: Call) => (isError ? { error: result } : result);
  return ifDifferent(`the result of ${what} (${a.name})`, got(a), got(b));
}

const ifDifferent = (what: string, a: unknown, b: unknown): Difference[] =>
  firstDifference(what, a, b) ? [{ what, a, b }] : [];
