/** Tools as TypeScript, which is shorter than their JSON Schemas and what a model writes programs against. */
import type { Tool } from '../../agent/tool.js';
import type { JsonSchema } from '../../log/spec.js';

const MAX_DEPTH = 8;
const SIMPLE_TYPES = ['string', 'number', 'boolean', 'null'];
const HINTS = ['default', 'format', 'minimum', 'maximum'];

export function toSignature({ name, definition, outputSchema }: Tool): string {
  const { description, input_schema: input = {} } = definition as { description?: string; input_schema?: JsonSchema };
  const result = outputSchema ? toType(outputSchema) : 'unknown';
  return `${toComment(description, '\n')}${toKey(name)}(input: ${toType(input)}): Promise<${result}>;`;
}

const toKey = (name: string) => (/^[a-z_$][\w$]*$/i.test(name) ? name : JSON.stringify(name));

const toComment = (text: string | undefined, end: string) =>
  text ? `/** ${text.replaceAll('*/', '* /')} */${end}` : '';

/** What TypeScript cannot say plainly becomes `unknown`. The call is still checked against the whole schema. */
function toType(given: unknown, root = given, depth = 0): string {
  const schema = Object(given) as JsonSchema;
  const below = (part: unknown) => toType(part, root, depth + 1);
  const union = (parts: string[]) => [...new Set(parts)].join(' | ') || 'never';
  const { $ref, type, items, prefixItems, allOf, anyOf = schema.oneOf } = schema;
  if (depth > MAX_DEPTH) return 'unknown';
  // A definition may refer to itself many times over, so each reference takes more of the depth.
  if (typeof $ref === 'string') return toType(resolve($ref, root), root, depth + 3);
  if ('const' in schema) return JSON.stringify(schema.const);
  if (Array.isArray(schema.enum)) return union(schema.enum.map((value) => JSON.stringify(value)));
  if (Array.isArray(anyOf)) return union(anyOf.map(below));
  if (Array.isArray(allOf)) return allOf.map((part) => `(${below(part)})`).join(' & ');
  if (Array.isArray(type)) return union(type.map((each: unknown) => toType({ ...schema, type: each }, root, depth)));
  if (Array.isArray(prefixItems)) return `[${prefixItems.map(below).join(', ')}]`;
  if (type === 'array') return `Array<${below(items)}>`;
  if (type === 'object') return toObjectType(schema, below);
  return type === 'integer' ? 'number' : (SIMPLE_TYPES.find((each) => each === type) ?? 'unknown');
}

function toObjectType({ properties, required, additionalProperties }: JsonSchema, below: typeof toType): string {
  const fields = Object.entries(Object(properties) as Record<string, JsonSchema>).map(([name, field]) => {
    const isRequired = Array.isArray(required) && required.includes(name);
    return `${toComment(describeField(field), ' ')}${toKey(name)}${isRequired ? '' : '?'}: ${below(field)}`;
  });
  if (fields.length > 0) return `{ ${fields.join('; ')} }`;
  return properties || additionalProperties === false ? '{}' : `Record<string, ${below(additionalProperties)}>`;
}

/** zod gives every integer the bounds of a safe one, which say nothing. */
function describeField(field: JsonSchema): string {
  const hints = HINTS.filter((hint) => field[hint] !== undefined && Math.abs(Number(field[hint])) !== 2 ** 53 - 1);
  return [field.description, ...hints.map((hint) => `@${hint} ${JSON.stringify(field[hint])}`)]
    .filter(Boolean)
    .join(' ');
}

const resolve = (pointer: string, root: unknown): unknown =>
  pointer
    .split('/')
    .slice(1)
    .reduce((node, name) => (Object(node) as JsonSchema)[name], root);
