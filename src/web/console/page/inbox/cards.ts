/** The requests as a person saw them. A refresh adds cards at the end, and never moves, removes or rewrites one. */
import { signal } from '@preact/signals';
import pLimit from 'p-limit';
import type { Approval, AwaitedCall } from '../../../../client/index.js';
import { type ApiError, post, runPath } from '../api.js';

export type Request = (({ kind: 'approval' } & Approval) | ({ kind: 'answer' } & AwaitedCall)) & {
  runId: string;
  title?: string;
  agent?: string;
  batch?: string;
};

export type Verdict =
  { verb: 'approve'; input?: unknown } | { verb: 'reject'; reason?: string } | { verb: 'answer'; result: unknown };

export interface Card {
  key: string;
  seen: Request;
  /** What the run asks now, if that is no longer what was seen. */
  changed?: Request;
  isGone?: boolean;
  isSelected?: boolean;
  isSending?: boolean;
  outcome?: string;
  error?: ApiError;
}

const OUTCOMES = { approve: 'Approved', reject: 'Rejected', answer: 'Answered' };
const AT_ONCE = 3;

const toKey = ({ runId, callId }: Request) => JSON.stringify([runId, callId]);

export const isOpen = ({ changed, isGone, isSending, outcome }: Card): boolean =>
  !(changed ?? (isGone || isSending || outcome));

export const isSettled = ({ changed, isGone, outcome }: Card): boolean => !changed && !!(isGone || outcome);

export class Cards {
  readonly all = signal<Card[]>([]);

  merge(requests: Request[]): void {
    const latest = new Map(requests.map((request) => [toKey(request), request]));
    const kept = this.all.peek().map((card) => {
      const now = latest.get(card.key);
      latest.delete(card.key);
      return { ...card, isGone: !now, changed: JSON.stringify(now) === JSON.stringify(card.seen) ? undefined : now };
    });
    this.all.value = [...kept, ...[...latest].map(([key, seen]) => ({ key, seen }))];
  }

  update(keys: string[], changes: Partial<Card>): void {
    this.all.value = this.all.value.map((card) => (keys.includes(card.key) ? { ...card, ...changes } : card));
  }

  showChange({ key, changed }: Card): void {
    this.all.value = this.all.value.map((card) => (card.key === key && changed ? { key, seen: changed } : card));
  }

  clearSettled(): void {
    this.all.value = this.all.value.filter((card) => !isSettled(card));
  }

  /** Gives the error, which the card also keeps. */
  async decide({ key, seen }: Card, { verb, ...body }: Verdict): Promise<ApiError | undefined> {
    if (this.all.value.find((card) => card.key === key)?.changed) {
      return Object.assign(new Error('It has changed since you saw it, so nothing was sent.'), { code: 'Changed' });
    }
    this.update([key], { isSending: true, error: undefined });
    const error = await post(`${runPath(seen.runId)}/${verb}`, { callId: seen.callId, ...body }).then(
      () => undefined,
      (thrown: ApiError) => thrown,
    );
    const outcome = error ? (error.code === 'AlreadyDecided' ? 'Already decided' : undefined) : OUTCOMES[verb];
    this.update([key], { isSending: false, isSelected: false, outcome, error });
    return error;
  }

  /** Gives those that failed, each with its error. */
  async decideAll(cards: Card[], verdict: Verdict): Promise<Card[]> {
    const tried = await pLimit(AT_ONCE).map(cards, async (card) => ({
      ...card,
      error: await this.decide(card, verdict),
    }));
    return tried.filter(({ error }) => error);
  }
}
