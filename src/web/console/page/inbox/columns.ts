/** Requests as a table: a column for each field of their inputs, to filter, sort and add up. */
import { getField, isRecord, toText } from '../parts/text.js';
import type { Card, Request } from './cards.js';

export interface Column {
  /** Its name in the address. */
  id: string;
  title: string;
  /** Of the input, if it is one of its fields. */
  field?: string;
  read: (request: Request) => unknown;
}

export type Query = Record<string, string | undefined>;

const RUN: Column = { id: 'run', title: 'Run', read: ({ runId }) => runId };
const TOOL: Column = { id: 'tool', title: 'Tool', read: ({ tool }) => tool };

const listFields = (requests: Request[]) => [
  ...new Set(requests.flatMap(({ input }) => (isRecord(input) ? Object.keys(input) : []))),
];

export const listColumns = (cards: Card[]): Column[] => [
  RUN,
  TOOL,
  ...listFields(cards.map(({ seen }) => seen)).map((field) => ({
    id: `input.${field}`,
    title: field,
    field,
    read: ({ input }: Request) => getField(input, field),
  })),
];

/** The cards that the filters in the address leave, in its order. Choosing a tool hides the other tools' columns. */
export function arrange(all: Card[], query: Query): { columns: Column[]; shown: Card[] } {
  const passes = ({ seen }: Card, { id, read }: Column) => matches(read(seen), query[id]?.trim() ?? '');
  const ofTool = all.filter((card) => passes(card, TOOL));
  const columns = listColumns(ofTool);
  const shown = ofTool.filter((card) => columns.every((column) => passes(card, column)));
  const { read } = columns.find(({ id }) => id === query.sort) ?? {};
  if (read) shown.sort((a, b) => compare(read(a.seen), read(b.seen)) * (query.order === 'descending' ? -1 : 1));
  return { columns, shown };
}

/** Money often comes as text, so that nothing is rounded. */
const toNumber = (value: unknown) =>
  typeof value === 'number' || (typeof value === 'string' && /^-?\d+(\.\d+)?$/.test(value)) ? Number(value) : NaN;

function matches(value: unknown, filter: string): boolean {
  const [, sign, bound] = /^([<>]=?|=)\s*(-?\d+(?:\.\d+)?)$/.exec(filter) ?? [];
  if (!sign) return toText(value).toLowerCase().includes(filter.toLowerCase());
  const difference = toNumber(value) - Number(bound);
  return !Number.isNaN(difference) && sign.includes(difference < 0 ? '<' : difference > 0 ? '>' : '=');
}

const compare = (a: unknown, b: unknown) =>
  toNumber(a) - toNumber(b) || toText(a).localeCompare(toText(b), undefined, { numeric: true });

const NAMES_A_THING = /(^|[_.-])(id|no|number|code|order|invoice|ticket|year|zip)$|[a-z](Id|ID|Number|Code)$/;

/** The sums of the fields that hold amounts, apart for each tool and currency. */
export function listTotals(requests: Request[]): { tool: string; field: string; total: string }[] {
  const currencyOf = ({ input }: Request) => toText(getField(input, 'currency'));
  const toGroup = (request: Request) => JSON.stringify([request.tool, currencyOf(request)]);
  return [...new Map(requests.map((request) => [toGroup(request), request]))].flatMap(([name, sample]) => {
    const group = requests.filter((request) => toGroup(request) === name);
    return listFields(group).flatMap((field) => {
      const values = group.map(({ input }) => getField(input, field) ?? 0);
      const sum = values.reduce((total: number, value) => total + toNumber(value), 0);
      if (Number.isNaN(sum) || NAMES_A_THING.test(field)) return [];
      const minimumFractionDigits = Number.isInteger(sum) ? 0 : 2;
      const figure = sum.toLocaleString('en', { minimumFractionDigits, maximumFractionDigits: 8 });
      return { tool: sample.tool, field, total: `${figure} ${currencyOf(sample)}`.trim() };
    });
  });
}
