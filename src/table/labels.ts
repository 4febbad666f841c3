/** Labels such as `tenant={{tenant}}`, which each row fills in for its own run. */
import { type Labels, labelsProblem } from '../log/labels.js';
import type { Cells } from './rows.js';
import { fillTemplate, listPlaceholders } from './template.js';

function pick(labels: Labels | undefined, ofRows: boolean): Labels | undefined {
  const picked = Object.entries(labels ?? {}).filter(([, value]) => listPlaceholders(value).length > 0 === ofRows);
  return picked.length > 0 ? Object.fromEntries(picked) : undefined;
}

/** Those that name a column are the rows', and the others are the batch's. */
export const splitLabels = (labels: Labels | undefined) => ({
  ofRows: pick(labels, true),
  ofBatch: pick(labels, false),
});

export const listLabelColumns = (templates: Labels = {}): string[] =>
  Object.values(templates).flatMap((template) => listPlaceholders(template));

export const fillLabels = (templates: Labels | undefined, cells: Cells): Labels | undefined =>
  templates &&
  Object.fromEntries(Object.entries(templates).map(([name, template]) => [name, fillTemplate(template, cells).trim()]));

/** An empty cell is refused, because a run without its label would escape whatever goes by that label. */
export function findLabelFlaw(templates: Labels | undefined, cells: Cells): string | undefined {
  const empty = listLabelColumns(templates).find((column) => !fillTemplate(`{{${column}}}`, cells).trim());
  if (empty !== undefined) return `has no value for a label. Fill in its "${empty}"`;
  const problem = labelsProblem(fillLabels(templates, cells));
  return problem && `cannot be labelled: ${problem}`;
}
