import { useRef, useState } from 'preact/hooks';
import type { Approval } from '../../../../client/index.js';
import { revealAll } from '../../../../common/invisible.js';
import { Dialog, type Fields, Fold } from '../parts/buttons.js';
import { RunLink, Time } from '../parts/facts.js';
import { Data, toJson, toLine } from '../parts/text.js';
import { LastSteps } from '../run/step.js';
import { type Card, type Cards, isOpen, type Verdict } from './cards.js';
import { AnswerFields, readAnswer, readJson, ReasonField } from './fields.js';

const REASONS: Record<Approval['reason'], string | undefined> = {
  rule: undefined,
  fork: 'This run is a fork, and the call may have been made before.',
  reset: 'This run was reset, and may have made this call before.',
  interrupted: 'This call was interrupted, and may already have had its effect. Approving runs it again.',
};

interface CardProps {
  card: Card;
  cards: Cards;
  isInInbox?: boolean;
}

export function RequestCard({ card, cards, isInInbox }: CardProps) {
  const { seen } = card;
  const name = `${toLine(seen.tool)} in ${toLine(seen.runId)}`;
  const isSelected = isOpen(card) && !!card.isSelected;
  return (
    <article class={`card request stack ${isOpen(card) ? '' : 'closed'}`} aria-label={name} tabIndex={-1}>
      <header class="row">
        {isInInbox && (
          <input
            type="checkbox"
            aria-label={`Select ${name}`}
            checked={isSelected}
            disabled={!isOpen(card)}
            onChange={() => cards.update([card.key], { isSelected: !isSelected })}
          />
        )}
        <h2 class="tool">{revealAll(seen.tool)}</h2>
        <span class={`badge ${seen.kind}`}>{seen.kind === 'answer' ? 'question' : 'approval'}</span>
        <span class="muted grow right">
          <Time at={seen.since} />
        </span>
      </header>
      {isInInbox && (
        <p class="muted">
          {seen.title && <span class="title">{toLine(seen.title, 200)}</span>} <RunLink id={seen.runId} /> ·{' '}
          {seen.agent}
        </p>
      )}
      {seen.subagent && (
        <p class="muted">
          From the sub-agent <RunLink id={seen.subagent} />
        </p>
      )}
      <Data value={seen.input} />
      {seen.kind === 'approval' && <Warnings approval={seen} />}
      {seen.until && <p class="muted">It expires at {new Date(seen.until).toLocaleString()}.</p>}
      {isInInbox && (
        <Fold summary="What led here">
          <LastSteps id={seen.subagent ?? seen.runId} count={10} />
        </Fold>
      )}
      <Actions card={card} cards={cards} />
    </article>
  );
}

export function Warnings({ approval: { reason, problem, messages = [] } }: { approval: Approval }) {
  const note = (title: string, text: string) => (
    <div class="note">
      <strong>{title}</strong>
      <p class="text">{revealAll(text)}</p>
    </div>
  );
  return (
    <>
      {REASONS[reason] && <p class="note">{REASONS[reason]}</p>}
      {problem && note('The edited input could not be used', problem)}
      {messages.map((message) => note('A message that the model has not heard yet', message))}
    </>
  );
}

function Actions({ card, cards }: CardProps) {
  const { seen, changed, outcome, error, isSending } = card;
  const [dialog, setDialog] = useState<'edit' | 'reject' | 'answer'>();
  const footer = useRef<HTMLElement>(null);
  // The button that had the focus is gone after a decision.
  const keepFocus = () => footer.current?.closest('article')?.focus({ preventScroll: true });
  const submit = (toVerdict: (fields: Fields) => Verdict) => async (fields: Fields) => {
    const failure = await cards.decide(card, toVerdict(fields));
    if (failure) throw failure;
  };
  const onClose = () => (setDialog(undefined), keepFocus());
  const tool = toLine(seen.tool);
  return (
    <footer class="row actions" ref={footer}>
      {isOpen(card) && seen.kind === 'approval' && (
        <>
          <button class="primary" onClick={() => (keepFocus(), void cards.decide(card, { verb: 'approve' }))}>
            Approve
          </button>
          <button onClick={() => setDialog('edit')}>Edit</button>
          <button onClick={() => setDialog('reject')}>Reject</button>
        </>
      )}
      {isOpen(card) && seen.kind === 'answer' && (
        <button class="primary" onClick={() => setDialog('answer')}>
          Answer
        </button>
      )}
      <span role="status" class={`outcome ${error ? 'failed' : (outcome?.toLowerCase() ?? '')}`}>
        {changed
          ? 'This request has changed.'
          : isSending
            ? 'Sending…'
            : (error?.message ?? outcome ?? (card.isGone && 'It no longer waits.'))}
      </span>
      {changed && <button onClick={() => (keepFocus(), cards.showChange(card))}>Show it</button>}
      {dialog === 'edit' && (
        <Dialog
          title={`Edit the input of ${tool}`}
          verb="Approve edited"
          onClose={onClose}
          submit={submit(({ input }) => ({ verb: 'approve', input: readJson(input) }))}
        >
          <textarea
            name="input"
            aria-label="Input"
            class="json"
            rows={12}
            spellcheck={false}
            defaultValue={toJson(seen.input)}
          />
        </Dialog>
      )}
      {dialog === 'reject' && (
        <Dialog
          title={`Reject ${tool}`}
          verb="Reject"
          onClose={onClose}
          submit={submit(({ reason }) => ({ verb: 'reject', reason }))}
        >
          <ReasonField />
        </Dialog>
      )}
      {dialog === 'answer' && (
        <Dialog title={`Answer ${tool}`} verb="Send answer" onClose={onClose} submit={submit(readAnswer)}>
          <Data value={seen.input} />
          <AnswerFields input={seen.input} />
        </Dialog>
      )}
    </footer>
  );
}
