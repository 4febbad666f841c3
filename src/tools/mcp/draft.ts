// Rewrites a schema of any draft, or of OpenAPI, in the common keywords of draft 2020-12. What cannot be carried
// over is dropped, so the result may accept more than the original. The server still checks its own input.
import type { JsonSchema } from '../../log/spec.js';

export interface Schema extends JsonSchema {
  type?: string | string[];
  description?: string;
  properties?: Record<string, Schema | false>;
  required?: string[];
  allOf?: (Schema | false)[];
  anyOf?: (Schema | false)[];
  $ref?: string;
  $defs?: Record<string, Schema | false>;
}

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

const isString = (value: unknown) => typeof value === 'string';
const isNumber = (value: unknown): value is number => typeof value === 'number';
const isCount = (value: unknown) => Number.isInteger(value) && Number(value) >= 0;
const isList = (value: unknown): value is unknown[] => Array.isArray(value) && value.length > 0;

function isPattern(value: unknown): boolean {
  try {
    return isString(value) && !!new RegExp(value, 'u');
  } catch {
    return false;
  }
}

const KEPT_IF: [(value: unknown) => boolean, string[]][] = [
  [isString, ['title', 'description', 'format']],
  [isNumber, ['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum']],
  [isCount, ['minLength', 'maxLength', 'minItems', 'maxItems', 'minProperties', 'maxProperties']],
  [isList, ['enum', 'examples']],
  [isPattern, ['pattern']],
  [(value) => isNumber(value) && value > 0, ['multipleOf']],
  [(value) => value === true, ['uniqueItems', 'deprecated']],
  [(value) => value !== undefined, ['const', 'default']],
];

const TYPE_SPELLINGS = Object.entries({
  object: /^(object|dict)$/i,
  array: /^(array|list)$/i,
  string: /^(string|str)$/i,
  number: /^(number|float|double)$/i,
  integer: /^(integer|int)$/i,
  boolean: /^(boolean|bool)$/i,
  null: /^null$/i,
});

type Convert = (node: unknown) => Schema | false;

/** Every `$ref` in the result points into its `$defs`. */
export function toDraft2020(root: JsonSchema): Schema {
  const names = new Map<unknown, string>();
  const $defs: Record<string, Schema | false> = {};

  function define(ref: unknown): Schema {
    const target = isString(ref) ? resolve(root, ref) : undefined;
    if (target === undefined) return {};
    if (!names.has(target)) {
      const name = `${/\w*$/.exec(String(ref))?.[0]}_${names.size}`;
      names.set(target, name);
      $defs[name] = convert(target);
    }
    return { $ref: `#/$defs/${names.get(target)}` };
  }

  const convert: Convert = (node) => {
    if (!isRecord(node)) return node !== false && {};
    const parts = [plainKeywords(node), objectKeywords(node, convert), listKeywords(node, convert), define(node.$ref)];
    const schema: Schema = Object.assign(typeKeyword(node.type), ...parts);
    return node.nullable === true ? { anyOf: [schema, { type: 'null' }] } : schema;
  };

  return { ...convert(root), ...(names.size > 0 && { $defs }) };
}

/** Follows a pointer into this same schema. Nothing is ever fetched. */
function resolve(root: JsonSchema, ref: string): unknown {
  const [start, ...steps] = ref.split('/');
  if (start !== '#') return undefined;
  const keys = steps.map((step) => decodeURIComponent(step).replaceAll('~1', '/').replaceAll('~0', '~'));
  const enter = (node: unknown, key: string) =>
    Object.hasOwn(node ?? {}, key) ? (node as JsonSchema)[key] : undefined;
  return keys.reduce(enter, root);
}

function typeKeyword(declared: unknown): Schema {
  const spelt = [declared].flat().map((name) => TYPE_SPELLINGS.find(([, spelling]) => spelling.test(String(name))));
  const types = [...new Set(spelt.flatMap((found) => found?.[0] ?? []))];
  if (!declared || types.length === 0 || spelt.includes(undefined)) return {};
  return { type: types.length > 1 ? types : types[0] };
}

function plainKeywords(node: JsonSchema): Schema {
  const kept = KEPT_IF.flatMap(([isValid, keywords]) => keywords.filter((keyword) => isValid(node[keyword])));
  const schema = Object.fromEntries(kept.map((keyword) => [keyword, node[keyword]]));
  if (node.exclusiveMinimum === true && isNumber(node.minimum)) schema.exclusiveMinimum = node.minimum;
  if (node.exclusiveMaximum === true && isNumber(node.maximum)) schema.exclusiveMaximum = node.maximum;
  return schema;
}

function objectKeywords(node: JsonSchema, convert: Convert): Schema {
  const toEntries = (value: unknown) => (isRecord(value) ? Object.entries(value) : []);
  const convertAll = (entries: [string, unknown][]) =>
    Object.fromEntries(entries.map(([key, inner]) => [key, convert(inner)]));
  const [properties, patterns] = [toEntries(node.properties), toEntries(node.patternProperties)];
  const flagged = properties.filter(([, inner]) => isRecord(inner) && inner.required === true).map(([name]) => name);
  const required = [...new Set([...(isList(node.required) ? node.required.filter(isString) : []), ...flagged])];
  const patternsHold = patterns.every(([pattern]) => isPattern(pattern));
  return {
    ...(isRecord(node.properties) && { properties: convertAll(properties) }),
    ...(required.length > 0 && { required }),
    ...(patternsHold && patterns.length > 0 && { patternProperties: convertAll(patterns) }),
    ...(patternsHold && 'additionalProperties' in node && { additionalProperties: convert(node.additionalProperties) }),
  };
}

function listKeywords(node: JsonSchema, convert: Convert): Schema {
  const [tuple, rest] = Array.isArray(node.items) ? [node.items, node.additionalItems] : [node.prefixItems, node.items];
  // Options that have lost a keyword may overlap, and `oneOf` would then refuse good input.
  const options = node.anyOf ?? node.oneOf;
  return {
    ...(isList(tuple) && { prefixItems: tuple.map(convert) }),
    ...(rest !== undefined && { items: convert(rest) }),
    ...(isList(options) && { anyOf: options.map(convert) }),
    ...(isList(node.allOf) && { allOf: node.allOf.map(convert) }),
  };
}
