import { useMemo } from 'preact/hooks';
import { batchPath, download } from '../api.js';
import { ActionButton } from '../parts/buttons.js';
import { Badge, cost } from '../parts/facts.js';
import { Empty } from '../parts/states.js';
import { StatusFilter, Table } from '../parts/table.js';
import { isRecord, toLine, toText } from '../parts/text.js';
import { linkTo, route, setQuery } from '../route.js';
import type { Row } from './rows.js';

const MAX_FIELDS = 8;

export function Results({ id, rows }: { id: string; rows: Row[] }) {
  const { status, find = '' } = route.value.query;
  const texts = useMemo(() => rows.map(toSearchText), [rows]);
  const fields = useMemo(() => listFields(rows), [rows]);
  const wanted = find.toLowerCase();
  const found = rows.filter((row, index) => (!status || row.status === status) && texts[index]?.includes(wanted));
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
          statuses={['completed', 'failed', 'cancelled', 'waiting', 'running', 'queued']}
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
            <Badge status={row.status} />,
            ...readAnswer(row, fields).map((cell, index) =>
              row.error && index === 0 ? (
                <span class="cell failed">{toLine(row.error.message, 200)}</span>
              ) : (
                <span class="cell">{toLine(cell, 200)}</span>
              ),
            ),
            cost(row.usd),
          ]}
        </Table>
      )}
    </section>
  );
}

const toSearchText = ({ key, prompt, text, output, context, error }: Row) =>
  [key, prompt, text, output, context, error?.message].map(toText).join('\n').toLowerCase();

const listFields = (rows: Row[]) =>
  [...new Set(rows.flatMap(({ output }) => (isRecord(output) ? Object.keys(output) : [])))].slice(0, MAX_FIELDS);

const readAnswer = ({ text, output }: Row, fields: string[]) =>
  fields.length > 0 ? fields.map((field) => (isRecord(output) ? output[field] : undefined)) : [output ?? text];
