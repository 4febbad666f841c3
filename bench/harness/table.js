// Rows for the table. A figure is `{ value, unit }`, with a `range` if it is the median of several.
import { median } from './sampling.js';

export const figure = (value, unit) => ({ value, unit });

export const takeMedian = (values, unit) => ({
  ...figure(median(values), unit),
  range: [Math.min(...values), Math.max(...values)],
});

export const medianOf = (results, field, unit) =>
  takeMedian(
    results.map((result) => result[field]),
    unit,
  );

export const atMost = (limit) => ({ text: `at most ${limit}`, holds: (value) => value <= limit });
export const atLeast = (limit) => ({ text: `at least ${limit}`, holds: (value) => value >= limit });
export const under = (limit) => ({ text: `under ${limit}`, holds: (value) => value < limit });

/** The target is for longhaul's own figure. */
export function plainRow(measure, ours, target) {
  return { measure, ours, target: target && `${target.text} ${ours.unit}`, met: target?.holds(ours.value) };
}

/** The target is for longhaul's figure divided by the other. */
export function ratioRow(measure, ours, name, other, target) {
  const ratio = ours.value / other.value;
  const row = { measure, ours, ratio, target: target && `${target.text} times`, met: target?.holds(ratio) };
  return beside(row, name, other);
}

/** Puts another figure next to longhaul's. */
export const beside = (row, name, other) => ({ ...row, against: { name, ...other } });

export const failedRow = (measure, error) => ({ measure, error: error.message, met: false });

const digits = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
export const count = (number) => number.toLocaleString('en');

function written({ value, unit, range }) {
  const spread = range && range[0] !== range[1] ? ` (${range.map((end) => digits.format(end)).join(' to ')})` : '';
  return `${digits.format(value)} ${unit}${spread}`;
}

const formatCells = ({ measure, ours, against, ratio, target, met, error }) => [
  measure,
  ours ? written(ours) : '',
  against ? `${against.name}: ${written(against)}` : '',
  ratio?.toFixed(2) ?? '',
  target ?? '',
  error ? 'FAILED' : ({ true: 'yes', false: 'NO' }[met] ?? ''),
];

/** In Markdown, so that it can be published as it is. */
export function formatTable(rows) {
  const lines = [['measure', 'longhaul', 'against', 'ratio', 'target', 'met'], ...rows.map(formatCells)];
  const widths = lines[0].map((_, column) => Math.max(...lines.map((cells) => cells[column].length)));
  return lines
    .toSpliced(
      1,
      0,
      widths.map((width) => '-'.repeat(width)),
    )
    .map((cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column])).join(' | ')} |`)
    .join('\n');
}
