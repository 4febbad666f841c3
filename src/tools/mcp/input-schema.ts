import { isDeepStrictEqual } from 'node:util';
import type { JsonSchema } from '../../log/spec.js';
import { isRecord, type Schema, toDraft2020 } from './draft.js';
import { acceptableNames } from './names.js';

type Input = Record<string, unknown>;

/** Returns a schema that the API accepts, and a function that gives the model's input the server's names again. */
export function repairInputSchema(listed: unknown): { schema: JsonSchema; restore: (input: Input) => Input } {
  const { $defs, ...root } = toDraft2020(isRecord(listed) ? wellFormed(listed) : {});
  const flat = flatten(root, $defs);
  if (!flat) throw new Error('its input is not an object');

  const { properties = {}, required = [], description, additionalProperties, patternProperties } = flat;
  const names = acceptableNames([...Object.keys(properties), ...required], /[^\w.-]/gu);
  const originals = new Map([...names].map(([original, name]) => [name, original]));
  const schema = {
    type: 'object',
    description,
    properties: renameKeys(properties, names),
    required: required.length > 0 ? required.map((name) => names.get(name)) : undefined,
    additionalProperties,
    patternProperties,
    $defs,
  };
  return {
    schema: Object.fromEntries(Object.entries(schema).filter(([, value]) => value !== undefined)),
    restore: (input) => renameKeys(input, originals),
  };
}

const renameKeys = (object: Input, names: Map<string, string>) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [names.get(key) ?? key, value]));

const fixText = (_: string, value: unknown) => (typeof value === 'string' ? value.toWellFormed() : value);
const wellFormed = (schema: JsonSchema) => JSON.parse(JSON.stringify(schema), fixText) as JsonSchema;

/** Merges references and combinators into one object schema. Returns `undefined` if no object would fit. */
function flatten(schema: Schema | false, $defs: Schema['$defs'], within: string[] = []): Schema | undefined {
  if (!schema || ![schema.type ?? 'object'].flat().includes('object')) return undefined;
  const { $ref, allOf = [], anyOf, ...own } = schema;
  if ($ref && within.includes($ref)) throw new Error('its input schema is defined as itself');
  const target = $ref ? [flatten($defs?.[$ref.replace('#/$defs/', '')] ?? {}, $defs, [...within, $ref])] : [];
  const choice = anyOf
    ? [either(anyOf.map((option) => flatten(option, $defs, within)).filter((option) => option !== undefined))]
    : [];
  const parts = [own, ...target, ...allOf.map((part) => flatten(part, $defs, within)), ...choice];
  if (!parts.every((part) => part !== undefined)) return undefined;
  if (parts.length === 1) return own;
  return {
    description: parts.flatMap((part) => part.description ?? []).join('\n') || undefined,
    properties: mergeProperties(parts, 'allOf'),
    required: [...new Set(parts.flatMap((part) => part.required ?? []))],
  };
}

function either(options: Schema[]): Schema | undefined {
  if (options.length <= 1) return options[0];
  const needs = options.map(({ required = [] }) => required);
  const required = needs.reduce((common, names) => common.filter((name) => names.includes(name)));
  const choices = needs.map((names) => `(${names.join(', ')})`).join(' or ');
  const differ = needs.some((names) => names.length > required.length);
  return {
    description: differ ? `Give at least ${choices}.` : undefined,
    properties: mergeProperties(options, 'anyOf'),
    required,
  };
}

function mergeProperties(parts: Schema[], combinator: 'allOf' | 'anyOf'): Schema['properties'] {
  const versions = new Map<string, (Schema | false)[]>();
  for (const [name, schema] of parts.flatMap((part) => Object.entries(part.properties ?? {}))) {
    const others = (versions.get(name) ?? []).filter((other) => !isDeepStrictEqual(other, schema));
    versions.set(name, [...others, schema]);
  }
  return Object.fromEntries(
    [...versions].map(([name, all]) => [name, all.length > 1 ? { [combinator]: all } : (all[0] ?? {})]),
  );
}
