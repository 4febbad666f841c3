/** The rule against injected instructions: a page must not make the model send private data out unseen. */
import { listValues } from '../common/json.js';
import { brief } from '../common/text.js';
import { addMarks, bothMarks, type Marks, toMarks } from '../log/marks.js';
import type { Call } from './prepare.js';
import type { Reading } from './readings.js';
import { isUrl, isVouched, type Target } from './vouching.js';

const EMAIL = /^[^\s@]+@[^\s@]+$/;

/** For whoever decides: what the run has read, and where the input would go. Nothing if the call cannot leak. */
export async function findLeak(call: Call, listReadings: () => Promise<Reading[]>): Promise<string | undefined> {
  const { task, tool, agents } = call;
  const given = task.marks ?? {};
  const settings = agents.map(({ injectionGuard }) => injectionGuard);
  if (!tool.outbound || (settings.includes(false) && !settings.includes(true))) return undefined;
  if (!given.hasUnmarked && !(given.untrusted && given.private)) return undefined;

  const readings = await listReadings();
  const marks = given.hasUnmarked ? readings.map(markOf).reduce(addMarks, given) : given;
  if (!marks.untrusted || !marks.private) return undefined;
  const targets = findOnlyUrls(call) ?? [];
  const vouched = await Promise.all(targets.map((target) => isVouched(target, readings)));
  if (targets.length > 0 && vouched.every(Boolean)) return undefined;
  return (
    `The run has read text that outsiders can write (${marks.untrusted.join(', ')}) and private data ` +
    `(${marks.private.join(', ')}). The model wrote this input since, and it would go to ${describePlaces(call)}. ` +
    'Check that it gives nothing away.'
  );
}

function markOf(reading: Reading): Marks {
  if (reading.by === 'unknown') return bothMarks('a summary');
  return reading.by === 'tool' ? toMarks(reading.reads, reading.tool) : {};
}

/** Any other value, or a name that the schema lacks, could carry data. What a hook has added is not the model's. */
function findOnlyUrls({ task, tool }: Call): Target[] | undefined {
  const { properties } = ('input_schema' in tool.definition && tool.definition.input_schema) || {};
  const fields = Object.entries(Object(task.input) as object).filter(([name]) => !tool.localFields?.includes(name));
  const values = fields.flatMap(([field, value]) =>
    [value].flat().map((url: unknown) => ({ tool: tool.name, field, url })),
  );
  const isKnown = fields.every(([name]) => Object.hasOwn(Object(properties) as object, name));
  return isKnown && values.every((value): value is Target => isUrl(value.url)) ? values : undefined;
}

function describePlaces({ givenInput, tool }: Call): string {
  const places = listValues(givenInput).flatMap((value) => URL.parse(value)?.host || (EMAIL.test(value) ? value : []));
  return brief([...new Set(places)].join(', '), 300) || `wherever ${tool.name} sends it`;
}
