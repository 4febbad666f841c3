import { type ComponentChildren, isValidElement } from 'preact';
import { route, setQuery } from '../route.js';

const PAGE = 50;

interface TableProps<Row> {
  /** Names the table for a screen reader, and its page in the address. */
  name: string;
  columns: string[];
  rows: Row[];
  /** The contents of its cells. One that spans columns is given as a whole `td`. */
  children: (row: Row) => ComponentChildren[];
}

/** Draws one page of the rows, however many there are. */
export function Table<Row>({ name, columns, rows, children }: TableProps<Row>) {
  const pages = Math.ceil(rows.length / PAGE);
  const page = Math.max(0, Math.min(Math.trunc(Number(route.value.query[name])) || 0, pages - 1));
  const from = page * PAGE;
  const shown = rows.slice(from, from + PAGE);
  const turn = (label: string, to: number) => (
    <button disabled={to === page || to < 0 || to >= pages} onClick={() => setQuery({ [name]: to })}>
      {label}
    </button>
  );
  return (
    <>
      {pages > 1 && (
        <nav class="row" aria-label={`Pages of ${name}`}>
          <span class="muted grow">
            {from + 1}–{from + shown.length} of {rows.length.toLocaleString('en')}
          </span>
          {turn('First', 0)}
          {turn('Previous', page - 1)}
          {turn('Next', page + 1)}
          {turn('Last', pages - 1)}
        </nav>
      )}
      <div class="table" role="region" aria-label={name} tabIndex={0}>
        <table>
          <thead>
            <tr>
              {columns.map((column) => (
                <th>{column}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {shown.map((row) => (
              <tr>
                {children(row).map((cell) => (isValidElement(cell) && cell.type === 'td' ? cell : <td>{cell}</td>))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </>
  );
}

export function StatusFilter({ statuses, onChange }: { statuses: string[]; onChange: (status: string) => void }) {
  return (
    <select
      aria-label="Status"
      value={route.value.query.status ?? ''}
      onChange={(event) => onChange(event.currentTarget.value)}
    >
      <option value="">Any status</option>
      {statuses.map((status) => (
        <option value={status}>{status}</option>
      ))}
    </select>
  );
}
