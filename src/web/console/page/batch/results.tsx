import { useMemo } from 'preact/hooks';
import { batchPath, download } from '../api.js';
import { ActionButton } from '../parts/buttons.js';
import { cost, Status } from '../parts/facts.js';
import { Empty, withoutCommands } from '../parts/states.js';
import { StatusFilter, Table } from '../parts/table.js';
import { isRecord, toLine, toText } from '../parts/text.js';
import { linkTo, route, setQuery } from '../route.js';
import type { Batch, Row } from './rows.js';

const MAX_FIELDS = 8;
export const UNKNOWN = 'outcome unknown';

export function Results({ batch: { id, table }, rows }: { batch: Batch; rows: Row[] }) {
  const { status, find = '' } = route.value.query;
  const texts = useMemo(() => rows.map((row) => toSearchText(row, table?.columns)), [rows]);
  const fields = useMemo(() => listFields(rows), [rows]);
  const wanted = find.toLowerCase();
  const hasStatus = (row: Row) => !status || (status === UNKNOWN ? row.interrupted : row.status === status);
  const found = rows.filter((row, index) => hasStatus(row) && texts[index]?.includes(wanted));
  return (
    <section class="stack">
      <div class="row">
        <h2 class="grow">Results</h2>
        <input
          type="search"
          aria-label="Find in the results"
          placeholder="Find in the results"
          value={find}
          onInput={(event) => setQuery({ find: event.currentTarget.value, results: 0 })}
        />
        <StatusFilter
          statuses={['completed', 'failed', 'cancelled', 'waiting', 'running', 'queued', UNKNOWN]}
          onChange={(value) => setQuery({ status: value, results: 0 })}
        />
        <ActionButton label="All as CSV" act={() => download(`${batchPath(id)}/csv`, `${id}.csv`)} />
        <ActionButton label="All as XLSX" act={() => download(`${batchPath(id)}/xlsx`, `${id}.xlsx`)} />
        <ActionButton label="All as JSONL" act={() => download(`${batchPath(id)}/results`, `${id}.jsonl`)} />
      </div>
      {found.length === 0 ? (
        <Empty title="No row matches">Try other words, or any status.</Empty>
      ) : (
        <Table
          name="results"
          columns={[
            'Row',
            'Status',
            ...(fields.length > 0 ? fields.map((field) => toLine(field)) : ['Answer']),
            'Cost',
          ]}
          rows={found}
        >
          {(row) => [
            <span class="name">
              {row.status === 'queued' ? toLine(row.key) : <a href={linkTo(row.id)}>{toLine(row.key)}</a>}
              <small>{toLine(row.prompt, 80)}</small>
            </span>,
            <Status status={row.status} interrupted={row.interrupted} />,
            ...(row.error
              ? [
                  <td colSpan={fields.length || 1}>
                    <span class="cell failed">
                      {row.error.type}: {toLine(withoutCommands(row.error.message), 400)}
                    </span>
                  </td>,
                ]
              : readAnswer(row, fields).map((cell) => <span class="cell">{toLine(cell, 200)}</span>)),
            cost(row.usd),
          ]}
        </Table>
      )}
    </section>
  );
}

/** Every row has the same names of fields and columns, so only their values are searched. */
function toSearchText({ key, prompt, text, output, context, error }: Row, columns: string[] = []): string {
  const unlabelled = columns.reduce((rest, column) => rest.replace(`\n${column}: `, '\n'), `\n${prompt}`);
  return listValues([key, unlabelled, output ?? text, context, error])
    .join('\n')
    .toLowerCase();
}

const listValues = (value: unknown): string[] =>
  typeof value === 'object' && value ? Object.values(value).flatMap(listValues) : [toText(value)];

const listFields = (rows: Row[]) =>
  [...new Set(rows.flatMap(({ output }) => (isRecord(output) ? Object.keys(output) : [])))].slice(0, MAX_FIELDS);

const readAnswer = ({ text, output }: Row, fields: string[]) =>
  fields.length > 0 ? fields.map((field) => (isRecord(output) ? output[field] : undefined)) : [output ?? text];
