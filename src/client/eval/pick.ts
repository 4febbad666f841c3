/** Chooses the cheapest model that is surely good enough. */
import type { RunError } from '../../common/errors.js';
import { boundScore, countRowsNeeded } from './interval.js';

export interface WrongRow {
  key: string;
  /** Its run's id. */
  id: string;
  /** By field, where it differs. Absent for a row that has no answer. */
  fields?: { field: string; expected: unknown; got: unknown }[];
  error?: RunError;
}

export interface Trial {
  model: string;
  /** The id of its batch. */
  batch: string;
  usd: number;
  wrong: WrongRow[];
  /** Why its batch stopped early. The rows that it left count as wrong. */
  error?: RunError;
}

export interface Candidate extends Trial {
  /** The share of the rows that it got right. */
  score: number;
  /** These bound the true score, with 95% confidence for all candidates together. */
  low: number;
  high: number;
}

export interface Evaluation {
  rows: number;
  candidates: Candidate[];
  /** The cheapest model whose `low` reaches `min`. */
  pick: string | null;
  /** Without a pick: about how many more rows would give one, if the scores stayed as they are. */
  moreRows?: number;
}

export function judge(trials: Trial[], rows: number, min = Infinity): Evaluation {
  const candidates = trials.map(({ model, batch, ...rest }) => {
    const right = rows - rest.wrong.length;
    return { model, batch, score: right / rows, ...boundScore(right, rows, trials.length), ...rest };
  });
  // A batch that stopped early has not paid for all its rows, so it would look cheaper than it is.
  const whole = candidates.filter(({ error }) => !error);
  const pick = whole.toSorted((a, b) => a.usd - b.usd).find(({ low }) => low >= min);
  if (pick) return { rows, candidates, pick: pick.model };
  const needed = whole.flatMap(({ score }) => countRowsNeeded(score, rows, min, trials.length) ?? []);
  return { rows, candidates, pick: null, ...(needed.length > 0 && { moreRows: Math.min(...needed) - rows }) };
}
