import { useState } from 'preact/hooks';
import { count } from '../../../../common/text.js';
import { Dialog, type Fields } from '../parts/buttons.js';
import { Data, toLine } from '../parts/text.js';
import { Warnings } from './card.js';
import { type Card, type Cards, isOpen, isSettled, type Verdict } from './cards.js';
import { AnswerFields, readAnswer, ReasonField } from './fields.js';

const LABELS = { approve: 'Approve', reject: 'Reject', answer: 'Answer' };

/** The cards are fixed when the dialog opens, so a request that comes later is not among them. */
interface Choice {
  verb: Verdict['verb'];
  chosen: Card[];
}

export function Selection({ cards, shown }: { cards: Cards; shown: Card[] }) {
  const [choice, setChoice] = useState<Choice>();
  const open = shown.filter(isOpen);
  const selected = open.filter(({ isSelected }) => isSelected);
  const isAll = open.length > 0 && selected.length === open.length;
  function button(verb: Choice['verb']) {
    const chosen = selected.filter(({ seen }) => (seen.kind === 'answer') === (verb === 'answer'));
    return (
      <button
        aria-label={`${LABELS[verb]} selected`}
        disabled={chosen.length === 0}
        onClick={() => setChoice({ verb, chosen })}
      >
        {LABELS[verb]}
      </button>
    );
  }
  return (
    <div class="row selection">
      <label class="row grow">
        <input
          type="checkbox"
          aria-label="Select all shown"
          checked={isAll}
          onChange={() =>
            cards.update(
              open.map(({ key }) => key),
              { isSelected: !isAll },
            )
          }
        />
        {selected.length > 0 ? `${selected.length} selected` : 'Select all shown'}
      </label>
      <ClearButton cards={cards} />
      <div class="row">
        {button('approve')}
        {button('reject')}
        {button('answer')}
      </div>
      {choice && <Confirm {...choice} cards={cards} onClose={() => setChoice(undefined)} />}
    </div>
  );
}

export const ClearButton = ({ cards }: { cards: Cards }) => (
  <button class="quiet" disabled={!cards.all.value.some(isSettled)} onClick={() => cards.clearSettled()}>
    Clear done
  </button>
);

function Confirm({ verb, chosen, cards, onClose }: Choice & { cards: Cards; onClose: () => void }) {
  const [left, setLeft] = useState(chosen);
  async function submit(fields: Fields) {
    const failed = await cards.decideAll(
      left,
      verb === 'answer' ? readAnswer(fields) : { verb, reason: fields.reason },
    );
    if (failed.length === 0) return;
    setLeft(failed);
    const lines = failed.map(({ seen, error }) => `${seen.tool} in ${seen.runId}: ${error?.message}`);
    throw new Error(
      [`${left.length - failed.length} of ${left.length} went through. These did not:`, ...lines].join('\n'),
    );
  }
  return (
    <Dialog
      title={`${LABELS[verb]} ${count(left.length, 'request')}`}
      verb={`${LABELS[verb]} ${left.length}`}
      submit={submit}
      onClose={onClose}
    >
      <ol class="stack scroll" tabIndex={0}>
        {left.map(({ seen }) => (
          <li class="stack tight">
            <p>
              <span class="tool">{toLine(seen.tool)}</span> <span class="muted">in {toLine(seen.runId)}</span>
            </p>
            <Data value={seen.input} />
            {seen.kind === 'approval' && <Warnings approval={seen} />}
          </li>
        ))}
      </ol>
      {verb === 'reject' && <ReasonField />}
      {verb === 'answer' && <AnswerFields />}
    </Dialog>
  );
}
