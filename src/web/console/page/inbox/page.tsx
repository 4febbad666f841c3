import { signal } from '@preact/signals';
import { useEffect, useLayoutEffect } from 'preact/hooks';
import { count } from '../../../../common/text.js';
import type { Listed } from '../../listing.js';
import { useLoad } from '../load.js';
import { RunLink } from '../parts/facts.js';
import { Empty, Loaded } from '../parts/states.js';
import { Text } from '../parts/text.js';
import { route, setQuery, toSearch } from '../route.js';
import type { Bulk } from './bulk.js';
import { RequestCard } from './card.js';
import { Cards, type Request } from './cards.js';
import { arrange } from './columns.js';
import { Selection } from './selection.js';
import { RequestTable } from './table.js';

const PAGE = 25;

interface Inbox {
  requests: Request[];
  more: boolean;
  unreadable?: string[];
}

/** What a person finds again after a look at a run. */
class Desk {
  readonly cards = new Cards();
  readonly limit = signal(PAGE);
  readonly bulk = signal<Bulk>();
  inbox?: Inbox;
  scrollY = 0;
}

/** One for the whole inbox, and one for each batch's. */
const desks = new Map<string | undefined, Desk>();

export function InboxPage() {
  const { batch, view } = route.value.query;
  const desk = desks.get(batch) ?? new Desk();
  desks.set(batch, desk);
  const load = useLoad<Inbox>(`inbox${toSearch({ batch })}`, { every: 3000 });
  desk.inbox = load.value ?? desk.inbox;
  useLayoutEffect(() => load.value && desk.cards.merge(load.value.requests), [load.value]);
  useEffect(() => {
    scrollTo(0, desk.scrollY);
    addEventListener('keydown', actOnKey);
    return () => removeEventListener('keydown', actOnKey);
  }, []);
  // This hears of a new address before the next page is drawn.
  useEffect(() => route.subscribe(() => (desk.scrollY = scrollY)), []);
  const waiting = desk.cards.all.value.filter(({ end }) => !end).length;
  return (
    <div class={view === 'table' ? 'stack' : 'stack narrow'}>
      <header class="row">
        <div class="grow">
          <h1>
            Inbox{' '}
            {waiting > 0 && (
              <span class="count">
                {waiting}
                {desk.inbox?.more && '+'}
              </span>
            )}
          </h1>
          <p class="muted">
            {batch ? (
              <>
                What waits for a person in <RunLink id={batch} />.
              </>
            ) : (
              'What waits for a person.'
            )}
            <span class="keys">
              {' '}
              <kbd>j</kbd> <kbd>k</kbd> move, <kbd>x</kbd> selects, <kbd>a</kbd> <kbd>r</kbd> ask to approve or reject.
            </span>
          </p>
        </div>
        <button onClick={() => setQuery({ view: view === 'table' ? undefined : 'table' })}>
          {view === 'table' ? 'Show as cards' : 'Show as a table'}
        </button>
      </header>
      <Loaded load={{ ...load, value: desk.inbox }}>
        {({ unreadable }) => (
          <>
            {unreadable && <Unreadable ids={unreadable} />}
            {desk.cards.all.value.length > 0 ? (
              <Requests desk={desk} />
            ) : (
              !unreadable && (
                <Empty title="Nothing waits for you">Approvals and questions appear here as runs ask for them.</Empty>
              )
            )}
          </>
        )}
      </Loaded>
    </div>
  );
}

function Requests({ desk: { cards, limit, bulk } }: { desk: Desk }) {
  const { query } = route.value;
  const all = cards.all.value;
  const table = query.view === 'table' ? arrange(all, query) : undefined;
  const shown = table?.shown ?? all.slice(0, limit.value);
  return (
    <>
      <Selection cards={cards} shown={shown} bulk={bulk} />
      {table ? (
        <RequestTable {...table} cards={cards} />
      ) : (
        shown.map((card) => <RequestCard key={card.key} card={card} cards={cards} isInInbox />)
      )}
      {shown.length < all.length &&
        (table ? (
          <p class="muted">The filters hide {count(all.length - shown.length, 'request')}.</p>
        ) : (
          <button onClick={() => (limit.value += PAGE)}>Show more</button>
        ))}
    </>
  );
}

function Unreadable({ ids }: { ids: string[] }) {
  const [example = ''] = ids;
  const reason = useLoad<Listed>(`find/${encodeURIComponent(example)}`).value?.unreadable;
  return (
    <div class="note" role="alert">
      <strong>Requests may be missing here.</strong>
      <p>
        The console cannot read {count(ids.length, 'waiting run')}, such as <RunLink id={example} />.
      </p>
      {reason && <Text>{reason}</Text>}
    </div>
  );
}

/** No single key decides anything, since a stray one must not send a refund. */
function actOnKey({ key, target, ctrlKey, metaKey, altKey }: KeyboardEvent): void {
  if (ctrlKey || metaKey || altKey || !(target instanceof Element) || target.closest('dialog, th')) return;
  const card = target.closest<HTMLElement>('.request');
  const all = [...document.querySelectorAll<HTMLElement>('.request')];
  if (key === 'j' || key === 'k') all[card ? all.indexOf(card) + (key === 'j' ? 1 : -1) : 0]?.focus();
  if (key === 'x') card?.querySelector<HTMLElement>('[type=checkbox]')?.click();
  if (key === 'a' || key === 'r') document.querySelector<HTMLElement>(`[aria-keyshortcuts=${key}]`)?.click();
}
