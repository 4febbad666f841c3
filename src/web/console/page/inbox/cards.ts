/** The requests as a person saw them. A refresh adds cards at the end, and never moves or removes one. */
import { signal } from '@preact/signals';
import pLimit from 'p-limit';
import type { Approval, AwaitedCall } from '../../../../client/index.js';
import type { Fate } from '../../requests.js';
import { type ApiError, get, post, runPath } from '../api.js';
import { toSearch } from '../route.js';

export type Request = AwaitedCall &
  Partial<Approval> & { kind: 'approval' | 'answer'; runId: string; title?: string; agent?: string };

export type Verdict =
  { verb: 'approve'; input?: unknown } | { verb: 'reject'; reason?: string } | { verb: 'answer'; result: unknown };

export interface Card {
  key: string;
  seen: Request;
  /** What the run asks now, if that is no longer what was seen. */
  changed?: Request;
  isSelected?: boolean;
  /** A decision is on its way, or has got no answer. */
  sending?: 'underWay' | 'unanswered';
  /** How the request has ended. */
  end?: Exclude<Fate, { type: 'open' }>;
  /** Another decision came before the one that was sent from here. */
  wasBeaten?: boolean;
  /** Why the latest decision did not count. */
  error?: ApiError;
}

const PATIENCE_MS = 30_000;

const toKey = ({ runId, callId, since }: Request) => JSON.stringify([runId, callId, since]);
const toShown = ({ input, problem, messages }: Request) => ({ input, problem, messages });
const findChange = (seen: Request, now: Request) =>
  JSON.stringify(toShown(seen)) === JSON.stringify(toShown(now)) ? undefined : now;

export const isOpen = ({ changed, sending, end }: Card): boolean => !(changed ?? sending ?? end);

/** The input that counts, beside the model's. */
export const toInputs = ({ seen, end }: Card) => ({
  value: end?.type === 'settled' && end.input !== undefined ? end.input : seen.input,
  was: seen.input,
  isProse: seen.kind === 'answer',
});

export const fatePath = ({ runId, callId, since }: Request): string =>
  `${runPath(runId)}/request${toSearch({ callId, since })}`;

export class Cards {
  readonly all = signal<Card[]>([]);
  /** A list that was read before a decision may arrive after its card was cleared. */
  readonly #cleared = new Set<string>();
  readonly #lookingUp = new Set<string>();
  readonly #limit = pLimit(2);

  find(key: string): Card | undefined {
    return this.all.value.find((card) => card.key === key);
  }

  merge(requests: Request[]): void {
    const latest = new Map(requests.map((request) => [toKey(request), request]));
    const kept = this.all.peek().map((card) => {
      const { key, seen, sending, end } = card;
      const now = latest.get(key);
      latest.delete(key);
      // A withdrawn request is back once its run is resumed.
      const isInDoubt = end?.type === 'settled' ? end.isUnchecked : end ? now : !now || sending;
      if (isInDoubt && sending !== 'underWay') void this.#lookUpOnce(card);
      return now && !end ? { ...card, changed: findChange(seen, now) } : card;
    });
    const added = [...latest].flatMap(([key, seen]) => (this.#cleared.has(key) ? [] : { key, seen }));
    this.all.value = [...kept, ...added];
  }

  update(keys: string[], changes: Partial<Card>): void {
    this.all.value = this.all.value.map((card) => (keys.includes(card.key) ? { ...card, ...changes } : card));
  }

  showChange({ key, changed }: Card): void {
    this.all.value = this.all.value.map((card) => (card.key === key && changed ? { key, seen: changed } : card));
  }

  clearEnded(): void {
    for (const { key, end } of this.all.value) if (end?.type === 'settled' && !end.isUnchecked) this.#cleared.add(key);
    this.all.value = this.all.value.filter(({ key, end }) => !this.#cleared.has(key) && end?.type !== 'withdrawn');
  }

  /** Gives the error, if there is one. The card has the outcome. */
  async decide(card: Card, verdict: Verdict): Promise<ApiError | undefined> {
    const { key, seen } = card;
    const { verb, ...given } = verdict;
    const body = { callId: seen.callId, ...given, shown: verb === 'answer' ? undefined : toShown(seen) };
    this.update([key], { sending: 'underWay', isSelected: false, error: undefined });
    try {
      await post(`${runPath(seen.runId)}/${verb}`, body, AbortSignal.timeout(PATIENCE_MS));
      this.update([key], { sending: undefined, changed: undefined, end: toEnd(verdict) });
      return undefined;
    } catch (thrown) {
      const error = thrown as ApiError;
      const sending = error.isInconclusive ? 'unanswered' : undefined;
      this.update([key], { sending, error, wasBeaten: error.code === 'AlreadyDecided' });
      void this.#lookUpOnce(card);
      return error;
    }
  }

  /** If it fails, the next refresh asks again. */
  async #lookUpOnce({ key, seen }: Card): Promise<void> {
    if (this.#lookingUp.has(key)) return;
    this.#lookingUp.add(key);
    const fate = await this.#limit(() => get<Fate>(fatePath(seen), AbortSignal.timeout(PATIENCE_MS))).catch(
      (error: ApiError) => (error.code === 'NotFound' ? ({ type: 'withdrawn' } as const) : undefined),
    );
    this.#lookingUp.delete(key);
    const card = this.find(key);
    if (!fate || !card || card.sending === 'underWay') return;
    if (fate.type !== 'open') return this.update([key], { sending: undefined, changed: undefined, end: fate });
    // This was read before a decision that has been accepted since.
    if (card.end?.type === 'settled') return;
    const changed = seen.kind === 'approval' ? findChange(card.seen, { ...seen, ...fate.request }) : undefined;
    this.update([key], { sending: undefined, changed, end: undefined });
  }
}

function toEnd(verdict: Verdict): Card['end'] {
  if (verdict.verb === 'answer') return { type: 'settled', approved: true, answer: { result: verdict.result } };
  if (verdict.verb === 'reject') return { type: 'settled', approved: false };
  return { type: 'settled', approved: true, input: verdict.input, isUnchecked: verdict.input !== undefined };
}
