import { Fragment } from 'preact';
import { revealAll } from '../../../../common/invisible.js';
import { RunLink } from '../parts/facts.js';
import { Field } from '../parts/text.js';
import { route, setQuery } from '../route.js';
import { hasWarnings, nameOf, Tick, Warnings } from './card.js';
import { type Card, type Cards, isOpen, toInputs } from './cards.js';
import type { Column } from './columns.js';
import { Outcome } from './outcome.js';

interface TableProps {
  columns: Column[];
  shown: Card[];
  /** With these, it is the inbox's table, which sorts, filters and selects. */
  cards?: Cards;
}

export function RequestTable({ columns, shown, cards }: TableProps) {
  return (
    <div class={`table compact ${cards ? '' : 'scroll'}`} role="region" aria-label="Requests" tabIndex={0}>
      <table>
        <thead>
          <tr>
            {cards && <th />}
            {columns.map((column) =>
              cards ? <Head key={column.id} column={column} /> : <th>{revealAll(column.title)}</th>,
            )}
          </tr>
        </thead>
        <tbody>
          {shown.map((card) => (
            <Fragment key={card.key}>
              <tr class={cards && `request ${isOpen(card) ? '' : 'closed'}`} aria-label={nameOf(card)} tabIndex={-1}>
                {cards && (
                  <td>
                    <Tick card={card} cards={cards} />
                  </td>
                )}
                {columns.map(({ id, field }) => (
                  <td>
                    {field !== undefined ? (
                      <span class="value">
                        <Field name={field} {...toInputs(card)} />
                      </span>
                    ) : id === 'tool' ? (
                      <span class="tool">{revealAll(card.seen.tool)}</span>
                    ) : (
                      <>
                        <RunLink id={card.seen.runId} />
                        <Outcome card={card} />
                        {cards && card.changed && <button onClick={() => cards.showChange(card)}>Show it</button>}
                      </>
                    )}
                  </td>
                ))}
              </tr>
              {hasWarnings(card.seen) && (
                <tr class="warnings">
                  <td colSpan={columns.length + 1}>
                    <Warnings request={card.seen} />
                  </td>
                </tr>
              )}
            </Fragment>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function Head({ column: { id, title } }: { column: Column }) {
  const { query } = route.value;
  const order = query.sort !== id ? undefined : query.order === 'descending' ? 'descending' : 'ascending';
  return (
    <th aria-sort={order}>
      <button
        class="quiet"
        aria-label={`Sort by ${title}`}
        onClick={() => setQuery({ sort: id, order: order === 'ascending' ? 'descending' : undefined })}
      >
        {revealAll(title)}
      </button>
      <input
        aria-label={`Filter by ${title}`}
        placeholder="Filter"
        title="Some text, or a comparison such as >100"
        value={query[id] ?? ''}
        onInput={(event) => setQuery({ [id]: event.currentTarget.value })}
      />
    </th>
  );
}
