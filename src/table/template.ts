import { UsageError } from '../common/errors.js';
import { brief } from '../common/text.js';
import type { Cells } from './rows.js';
import { toLf } from './text.js';

/** A name has no quote at its start, so that JSON such as `{{"a": 1}}` in a prompt stays as it is. */
const PLACEHOLDER = /\{\{(?!\s*["}])([^{}\n]+)\}\}/g;

/** Names with the same result here mean the same column. */
export const foldName = (name: string): string => name.normalize().trim().replace(/\s+/g, ' ').toLowerCase();

export const listPlaceholders = (template = ''): string[] =>
  [...template.matchAll(PLACEHOLDER)].map(([, name = '']) => name.trim());

export const findName = (names: string[], name: string): string | undefined =>
  names.includes(name) ? name : names.find((other) => foldName(other) === foldName(name));

/** Gives each column the spelling that the user has for it, unless two columns would then share it. */
export function respell(columns: string[], names: string[]): string[] {
  const spelled = columns.map((column) => names.find((name) => foldName(name) === foldName(column)) ?? column);
  return columns.map((column, index) => {
    const name = spelled[index] ?? column;
    return spelled.indexOf(name) === spelled.lastIndexOf(name) ? name : column;
  });
}

export function respellCells(row: Cells, names: string[]): Cells {
  const values = Object.values(row);
  return Object.fromEntries(respell(Object.keys(row), names).map((column, index) => [column, values[index]]));
}

export const quoteAll = (texts: string[]): string => texts.map((text) => JSON.stringify(brief(text, 60))).join(', ');

export function checkNames(path: string, names: string[], columns: string[], remedy = 'Use one of those.'): void {
  for (const name of names.filter((name) => !columns.includes(name))) {
    const matches = columns.filter((column) => foldName(column) === foldName(name));
    if (matches.length === 1) continue;
    const twins = columns.filter((column) => foldName(column).replace(/ \(\d+\)$/, '') === foldName(name));
    const flaw =
      twins.length > 1
        ? `has ${twins.length} columns named ${quoteAll([name])}. Rename one, or use one of ${quoteAll(twins.slice(0, 100))}.`
        : `has no column ${quoteAll([name])}. Its columns are ${quoteAll(columns.slice(0, 100))}. ${remedy}`;
    throw new UsageError(`${path} ${flaw}`);
  }
}

export const readCell = (cells: Cells, column: string): unknown =>
  Object.hasOwn(cells, column) ? cells[column] : undefined;

export const formatCell = (value: unknown): string =>
  typeof value === 'string' ? value : value === undefined || value === null ? '' : JSON.stringify(value);

/** Replaces each `{{column}}` with the row's cell, or with nothing if the row has none. */
export const fillTemplate = (template: string, row: Cells): string =>
  template.replace(PLACEHOLDER, (_, name: string) =>
    toLf(formatCell(readCell(row, findName(Object.keys(row), name.trim()) ?? name))),
  );

/** The row as a prompt: its only cell, or a line for each column. It is empty if all cells are. */
export function formatRow(cells: Cells, columns: string[]): string {
  const own = columns.filter((column) => Object.hasOwn(cells, column));
  const texts = own.map((column) => ({ column, text: toLf(formatCell(cells[column])) }));
  if (texts.every(({ text }) => !text.trim())) return '';
  return texts.map(({ column, text }) => (columns.length === 1 ? text : `${column}: ${text}`)).join('\n');
}
