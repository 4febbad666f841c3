import { useEffect, useState } from 'preact/hooks';
import { useLoad } from '../load.js';
import { RunLink } from '../parts/facts.js';
import { Empty, Loaded } from '../parts/states.js';
import { route, toSearch } from '../route.js';
import { RequestCard } from './card.js';
import { Cards, isSettled, type Request } from './cards.js';
import { Selection } from './selection.js';

const PAGE = 25;

export function InboxPage() {
  const { batch } = route.value.query;
  const inbox = useLoad<{ requests: Request[]; more: boolean }>(`inbox${toSearch({ batch })}`, { every: 3000 });
  const [cards] = useState(() => new Cards());
  const [limit, setLimit] = useState(PAGE);
  useEffect(() => cards.merge(inbox.value?.requests ?? []), [inbox.value]);
  useEffect(() => {
    addEventListener('keydown', moveByKey);
    return () => removeEventListener('keydown', moveByKey);
  }, []);
  const all = cards.all.value;
  const waiting = all.filter((card) => !isSettled(card)).length;
  return (
    <div class="stack narrow">
      <header>
        <h1>
          Inbox{' '}
          {waiting > 0 && (
            <span class="count">
              {waiting}
              {inbox.value?.more && '+'}
            </span>
          )}
        </h1>
        <p class="muted">
          {batch ? (
            <>
              What waits for a person in <RunLink id={batch} />.
            </>
          ) : (
            'What waits for a person, oldest first.'
          )}
          <span class="keys">
            {' '}
            <kbd>j</kbd> and <kbd>k</kbd> move, <kbd>x</kbd> selects.
          </span>
        </p>
      </header>
      <Loaded load={inbox}>
        {({ requests }) =>
          all.length + requests.length === 0 ? (
            <Empty title="Nothing waits for you">Approvals and questions appear here as runs ask for them.</Empty>
          ) : (
            <>
              <Selection cards={cards} shown={all.slice(0, limit)} />
              {all.slice(0, limit).map((card) => (
                <RequestCard key={card.key} card={card} cards={cards} isInInbox />
              ))}
              {all.length > limit && <button onClick={() => setLimit(limit + PAGE)}>Show more</button>}
            </>
          )
        }
      </Loaded>
    </div>
  );
}

/** No single key decides anything, since a stray one must not send a refund. */
function moveByKey({ key, target, ctrlKey, metaKey, altKey }: KeyboardEvent): void {
  if (ctrlKey || metaKey || altKey || !(target instanceof Element) || target.closest('dialog')) return;
  const card = target.closest<HTMLElement>('.request');
  const all = [...document.querySelectorAll<HTMLElement>('.request')];
  if (key === 'j' || key === 'k') all[card ? all.indexOf(card) + (key === 'j' ? 1 : -1) : 0]?.focus();
  if (key === 'x') card?.querySelector<HTMLElement>('[type=checkbox]')?.click();
}
