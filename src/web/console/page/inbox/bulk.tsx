import { signal } from '@preact/signals';
import pLimit from 'p-limit';
import { useEffect } from 'preact/hooks';
import { count } from '../../../../common/text.js';
import { useAction } from '../load.js';
import { type Fields, Modal, onSubmit } from '../parts/buttons.js';
import { Problem } from '../parts/states.js';
import { toLine } from '../parts/text.js';
import type { Card, Cards, Verdict } from './cards.js';
import { listColumns, listTotals } from './columns.js';
import { AnswerFields, readAnswer, ReasonField } from './fields.js';
import { RequestTable } from './table.js';

export const VERBS = { approve: 'Approve', reject: 'Reject', answer: 'Answer' };
const AT_ONCE = 3;

/** One decision on many requests. They are fixed when it is made, so one that comes later is not among them. */
export class Bulk {
  readonly phase = signal<'asking' | 'sending' | 'stopping' | 'over'>('asking');
  /** The keys of those that have had a response, and whether it was a yes. */
  readonly sent = signal<Record<string, boolean>>({});

  constructor(
    readonly cards: Cards,
    readonly verb: Verdict['verb'],
    readonly chosen: Card[],
  ) {}

  /** True if all went through. */
  async send(verdict: Verdict): Promise<boolean> {
    this.phase.value = 'sending';
    await pLimit(AT_ONCE).map(this.chosen, async (card) => {
      if (this.phase.value === 'stopping') return;
      const error = await this.cards.decide(card, verdict);
      this.sent.value = { ...this.sent.value, [card.key]: !error };
    });
    this.phase.value = 'over';
    return this.chosen.every(({ key }) => this.sent.value[key]);
  }

  stop(): void {
    if (this.phase.value === 'sending') this.phase.value = 'stopping';
  }
}

export function BulkDialog({ bulk, onClose }: { bulk: Bulk; onClose: () => void }) {
  const { verb, chosen } = bulk;
  const phase = bulk.phase.value;
  const isBusy = phase === 'sending' || phase === 'stopping';
  const { error, run } = useAction();
  // Who leaves the page can no longer see what fails.
  useEffect(() => () => bulk.stop(), [bulk]);
  const toVerdict = (fields: Fields) => (verb === 'answer' ? readAnswer(fields) : { verb, reason: fields.reason });
  const title = `${VERBS[verb]} ${count(chosen.length, 'request')}`;
  return (
    <Modal title={title} look="wide" onClose={onClose} onEscape={isBusy ? () => bulk.stop() : undefined}>
      {(close) => (
        <form
          class="stack"
          onSubmit={onSubmit((fields) => run(async () => (await bulk.send(toVerdict(fields))) && close()))}
        >
          <h2>{title}</h2>
          {phase === 'asking' ? <Summary bulk={bulk} /> : <Progress bulk={bulk} />}
          <Problem error={error} />
          <div class="row end">
            <button type="button" onClick={isBusy ? () => bulk.stop() : close}>
              {isBusy ? 'Stop' : phase === 'over' ? 'Close' : 'Back'}
            </button>
            {phase !== 'over' && (
              <button class="primary" aria-busy={isBusy}>
                {VERBS[verb]} {chosen.length}
              </button>
            )}
          </div>
        </form>
      )}
    </Modal>
  );
}

function Summary({ bulk: { verb, chosen } }: { bulk: Bulk }) {
  return (
    <>
      <RequestTable columns={listColumns(chosen)} shown={chosen} />
      {verb !== 'answer' &&
        listTotals(chosen.map(({ seen }) => seen)).map(({ tool, field, total }) => (
          <p class="right">
            <span class="muted">
              Total {toLine(field)} of {toLine(tool)}:
            </span>{' '}
            <strong>{toLine(total)}</strong>
          </p>
        ))}
      {verb === 'reject' && <ReasonField />}
      {verb === 'answer' && <AnswerFields />}
    </>
  );
}

/** The cards go on finding out what became of them, so a lost response is no failure for good. */
function Progress({ bulk: { cards, verb, chosen, phase, sent } }: { bulk: Bulk }) {
  const unconfirmed = chosen.flatMap((card) => (sent.value[card.key] === false ? (cards.find(card.key) ?? card) : []));
  const done = Object.keys(sent.value).length;
  const arrived = unconfirmed.filter(
    ({ error, end }) => error?.isInconclusive && end?.type === 'settled' && end.approved === (verb !== 'reject'),
  );
  return (
    <>
      <progress max={chosen.length} value={done} />
      <p role="status">
        {done - unconfirmed.length + arrived.length} of {chosen.length} confirmed.
        {phase.value === 'stopping' && ' Stopping…'}
        {phase.value === 'over' && done < chosen.length && ` You stopped before the other ${chosen.length - done}.`}
        {unconfirmed.length > 0 && ' These were refused, or got no response:'}
      </p>
      {unconfirmed.length > 0 && <RequestTable columns={listColumns(unconfirmed)} shown={unconfirmed} />}
    </>
  );
}
