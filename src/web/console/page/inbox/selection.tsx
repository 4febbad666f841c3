import type { Signal } from '@preact/signals';
import { useRef } from 'preact/hooks';
import { Bulk, BulkDialog, VERBS } from './bulk.js';
import { type Card, type Cards, isOpen, type Verdict } from './cards.js';

interface SelectionProps {
  cards: Cards;
  shown: Card[];
  bulk: Signal<Bulk | undefined>;
}

export function Selection({ cards, shown, bulk }: SelectionProps) {
  const all = useRef<HTMLInputElement>(null);
  const open = shown.filter(isOpen);
  const selected = open.filter(({ isSelected }) => isSelected);
  const isAll = open.length > 0 && selected.length === open.length;
  function button(verb: Verdict['verb'], key?: string) {
    const chosen = selected.filter(({ seen }) => (seen.kind === 'answer') === (verb === 'answer'));
    return (
      <button
        aria-label={`${VERBS[verb]} selected`}
        aria-keyshortcuts={key}
        disabled={chosen.length === 0}
        onClick={() => (bulk.value = new Bulk(cards, verb, chosen))}
      >
        {VERBS[verb]}
      </button>
    );
  }
  function onClose() {
    bulk.value = undefined;
    // The button that opened the dialog is disabled once nothing is selected.
    if (!document.activeElement?.matches('.request, .request :enabled, .selection :enabled'))
      (document.querySelector<HTMLElement>('.request:not(.closed)') ?? all.current)?.focus();
  }
  return (
    <div class="row selection">
      <label class="row grow">
        <input
          ref={all}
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
        {button('approve', 'a')}
        {button('reject', 'r')}
        {button('answer')}
      </div>
      {bulk.value && <BulkDialog bulk={bulk.value} onClose={onClose} />}
    </div>
  );
}

export const ClearButton = ({ cards }: { cards: Cards }) => (
  <button class="quiet" disabled={!cards.all.value.some(({ end }) => end)} onClick={() => cards.clearEnded()}>
    Clear done
  </button>
);
