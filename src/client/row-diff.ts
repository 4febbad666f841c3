/** Compares what two runs made of the same row. */
import type { RunError } from '../common/errors.js';
import { identifyCall, type MadeCall } from '../history/calls.js';
import { firstDifference } from '../log/difference.js';
import type { RunStatus } from '../log/report.js';

type Effect = Pick<MadeCall, 'tool' | 'input'>;

export interface RowOutcome {
  status: RunStatus;
  error?: RunError;
  /** A typed answer's fields, or else `{ answer }`. It is absent unless the run has completed. */
  fields?: Record<string, unknown>;
  effects: Effect[];
}

export interface RowChange {
  key: string;
  /** `error` is that of the side that failed. */
  status?: { from: RunStatus; to: RunStatus; error?: RunError };
  answer?: { field: string; from?: unknown; to?: unknown }[];
  /** `from` and `to` are inputs. A call that was added has no `from`, and one that was dropped no `to`. */
  effects?: { tool: string; change: 'added' | 'dropped' | 'input'; from?: unknown; to?: unknown }[];
}

export function toFields({ text, output }: { text: string; output?: unknown }): Record<string, unknown> {
  const isRecord = typeof output === 'object' && output !== null && !Array.isArray(output);
  return isRecord ? { ...output } : { answer: output === undefined ? text.trim() : output };
}

export function diffRow(key: string, a: RowOutcome, b: RowOutcome): RowChange | undefined {
  const error = b.error ?? a.error;
  const answer = a.fields && b.fields ? diffFields(a.fields, b.fields) : [];
  const effects = diffEffects(a.effects, b.effects);
  const change = {
    ...(a.status !== b.status && { status: { from: a.status, to: b.status, ...(error && { error }) } }),
    ...(answer.length > 0 && { answer }),
    ...(effects.length > 0 && { effects }),
  };
  return Object.keys(change).length > 0 ? { key, ...change } : undefined;
}

function diffFields(a: Record<string, unknown>, b: Record<string, unknown>): NonNullable<RowChange['answer']> {
  const changed = Object.keys({ ...a, ...b }).filter((field) => firstDifference(field, a[field], b[field]));
  return changed.map((field) => ({ field, from: a[field], to: b[field] }));
}

/** The order of the calls does not count, and how often each was made does. */
function diffEffects(a: Effect[], b: Effect[]): NonNullable<RowChange['effects']> {
  const added = subtract(b, a);
  const changes = subtract(a, b).map(({ tool, input: from }) => {
    const index = added.findIndex((call) => call.tool === tool);
    if (index < 0) return { tool, change: 'dropped' as const, from };
    return { tool, change: 'input' as const, from, to: added.splice(index, 1)[0]?.input };
  });
  return [...changes, ...added.map(({ tool, input: to }) => ({ tool, change: 'added' as const, to }))];
}

function subtract(calls: Effect[], others: Effect[]): Effect[] {
  const left = new Map<string, number>();
  const add = (identity: string, count: number) => left.set(identity, (left.get(identity) ?? 0) + count).get(identity);
  for (const other of others) add(identifyCall(other), 1);
  return calls.filter((call) => Number(add(identifyCall(call), -1)) < 0);
}

/** How well each side's `field` agrees with the labels in `column`. */
export interface Score {
  column: string;
  field: string;
  /** The rows that both sides have, and whose label is not empty. */
  scored: number;
  /** How many of those each side got right. */
  a: number;
  b: number;
  /** The keys of the rows that only `b` got right, and of those that only `a` did. */
  better: string[];
  worse: string[];
}

/** Case and the spaces around a label do not count. */
export const toLabel = (value: unknown): string =>
  (typeof value === 'string' ? value : (JSON.stringify(value ?? undefined) ?? '')).trim().normalize().toLowerCase();

export function scoreRow(score: Score, key: string, label: unknown, a: RowOutcome, b: RowOutcome): void {
  if (!toLabel(label)) return;
  const [before, after] = [a, b].map(({ fields }) => toLabel(fields?.[score.field]) === toLabel(label));
  score.scored++;
  score.a += Number(before);
  score.b += Number(after);
  if (before !== after) score[after ? 'better' : 'worse'].push(key);
}
