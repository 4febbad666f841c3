import { useRef, useState } from 'preact/hooks';
import type { Approval } from '../../../../client/index.js';
import { revealAll } from '../../../../common/invisible.js';
import type { ApiError } from '../api.js';
import { Dialog, Fold } from '../parts/buttons.js';
import { clock, RunLink, Time } from '../parts/facts.js';
import { Data, Text, toLine } from '../parts/text.js';
import { linkTo } from '../route.js';
import { LastSteps } from '../run/step.js';
import { type Card, type Cards, isOpen, type Request, toInputs, type Verdict } from './cards.js';
import { EditDialog } from './edit.js';
import { AnswerFields, readAnswer, ReasonField } from './fields.js';
import { Outcome } from './outcome.js';

const REASONS: Record<Approval['reason'], string | undefined> = {
  rule: undefined,
  untrusted: 'This call could send out private data.',
  fork: 'This run is a fork, and the call may have been made before.',
  reset: 'This run was reset, and may have made this call before.',
  interrupted: 'This call was interrupted, and may already have had its effect. Approving runs it again.',
};

interface CardProps {
  card: Card;
  cards: Cards;
  isInInbox?: boolean;
}

export const nameOf = ({ seen }: Card): string => `${toLine(seen.tool)} in ${toLine(seen.runId)}`;

export function RequestCard({ card, cards, isInInbox }: CardProps) {
  const { seen } = card;
  return (
    <article class={`card request stack ${isOpen(card) ? '' : 'closed'}`} aria-label={nameOf(card)} tabIndex={-1}>
      <header class="row">
        {isInInbox && <Tick card={card} cards={cards} />}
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
          From the {seen.program ? 'run' : 'sub-agent'} <RunLink id={seen.subagent} />
        </p>
      )}
      <Data {...toInputs(card)} />
      <Warnings request={seen} />
      {seen.program && (
        <Fold summary="The program that it comes from" isOpen>
          <pre>{revealAll(seen.program)}</pre>
        </Fold>
      )}
      {seen.until && <p class="muted">It expires on {clock(seen.until)}.</p>}
      {isInInbox && (
        <Fold summary="What led here">
          <LastSteps id={seen.subagent ?? seen.runId} count={10} />
        </Fold>
      )}
      <Actions card={card} cards={cards} isInInbox={isInInbox} />
    </article>
  );
}

export function Tick({ card, cards }: CardProps) {
  const isSelected = isOpen(card) && !!card.isSelected;
  return (
    <input
      type="checkbox"
      aria-label={`Select ${nameOf(card)}`}
      checked={isSelected}
      disabled={!isOpen(card)}
      onChange={() => cards.update([card.key], { isSelected: !isSelected })}
    />
  );
}

export const hasWarnings = ({ reason = 'rule', problem, messages }: Request): boolean =>
  !!(REASONS[reason] ?? problem ?? messages);

export function Warnings({ request: { reason = 'rule', why, problem, messages = [] } }: { request: Request }) {
  const note = (title: string, text: string) => (
    <div class="note">
      <strong>{title}</strong>
      <Text>{text}</Text>
    </div>
  );
  return (
    <>
      {(REASONS[reason] ?? why) && (
        <p class="note">
          {REASONS[reason]} {toLine(why, 1000)}
        </p>
      )}
      {problem && note('The edited input could not be used', problem)}
      {messages.map((message) => note('A message that the model has not heard yet', message))}
    </>
  );
}

/** Another input may mend these. Any other outcome shows on the card. */
const isMendable = ({ code }: ApiError) => code === 'InvalidInput' || code === 'TooLarge';

function Actions({ card, cards, isInInbox }: CardProps) {
  const { seen, changed, end } = card;
  const [dialog, setDialog] = useState<'edit' | 'reject' | 'answer'>();
  const footer = useRef<HTMLElement>(null);
  // The button that had the focus is gone after a decision.
  const keepFocus = () => footer.current?.closest('article')?.focus({ preventScroll: true });
  async function send(verdict: Verdict) {
    const error = await cards.decide(card, verdict);
    if (!error || !isMendable(error)) return;
    cards.update([card.key], { error: undefined });
    throw error;
  }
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
      <Outcome card={card} />
      {changed && <button onClick={() => (keepFocus(), cards.showChange(card))}>Show it</button>}
      {isInInbox && end?.type === 'withdrawn' && end.status && (
        <a class="button" href={linkTo(seen.runId)}>
          Open the run
        </a>
      )}
      {dialog === 'edit' && (
        <EditDialog request={seen} onClose={onClose} approve={(input) => send({ verb: 'approve', input })} />
      )}
      {dialog === 'reject' && (
        <Dialog
          title={`Reject ${tool}`}
          verb="Reject"
          onClose={onClose}
          submit={({ reason }) => send({ verb: 'reject', reason })}
        >
          <ReasonField />
        </Dialog>
      )}
      {dialog === 'answer' && (
        <Dialog
          title={`Answer ${tool}`}
          verb="Send answer"
          onClose={onClose}
          submit={(fields) => send(readAnswer(fields))}
        >
          <Data value={seen.input} isProse />
          <AnswerFields input={seen.input} />
        </Dialog>
      )}
    </footer>
  );
}
