import fc from 'fast-check';
import { createParser } from '../../../src/agent/schema.js';
import { repairInputSchema } from '../../../src/tools/mcp/input-schema.js';
import { findRefusal } from './helpers.js';

const refusalOfSchema = (input_schema) => findRefusal([{ name: 'tool', input_schema }]);
const withA = (a, more = {}) => ({ type: 'object', properties: { a }, ...more });
const variant = (kind, field) => ({ properties: { kind: { const: kind }, [field]: {} }, required: ['kind', field] });
const tree = { type: 'object', properties: { kids: { type: 'array', items: { $ref: '#/definitions/Tree' } } } };

test('leaves a good schema as it is', () => {
  const schema = withA(
    { type: 'string', description: 'A', enum: ['x'], default: 'x' },
    { required: ['a'], additionalProperties: false },
  );
  expect(repairInputSchema({ $schema: 'http://json-schema.org/draft-07/schema#', ...schema }).schema).toEqual(schema);
});

test.each([
  ['no type', { properties: { a: { type: 'string' } }, required: null }, { a: 'x' }, { a: 1 }],
  ['nullable', withA({ type: 'string', enum: ['x'], nullable: true }), { a: null }, { a: 'y' }],
  ["Python's type names", withA({ type: 'list', items: { type: 'int' } }), { a: [1] }, { a: [0.5] }],
  ['an unknown type', withA({ type: 'any' }, { required: ['a'] }), { a: 1 }, {}],
  ['draft 3 required', withA({ required: true }), { a: 1 }, {}],
  ['draft 4 bounds', withA({ minimum: 0, exclusiveMinimum: true }), { a: 1 }, { a: 0 }],
  ['a draft 7 tuple', withA({ items: [{ type: 'string' }], additionalItems: false }), { a: ['x'] }, { a: ['x', 1] }],
  ["Python's patterns", withA({ type: 'string', pattern: '(?P<x>a)' }), { a: 'b' }, { a: 1 }],
  [
    'a recursive root $ref',
    { $ref: '#/definitions/Tree', definitions: { Tree: tree } },
    { kids: [{}] },
    { kids: [{ kids: 1 }] },
  ],
  ['a $ref to the root', withA({ $ref: '#' }), { a: { a: {} } }, { a: { a: 1 } }],
  [
    'a $ref to a property',
    { properties: { 'a/b': { type: 'string' }, c: { $ref: '#/properties/a~1b' } } },
    { c: 'x' },
    { c: 1 },
  ],
  ['a dangling $ref', withA({ $ref: '#/$defs/Gone' }, { required: ['a'] }), { a: 1 }, {}],
  ['a root oneOf', { oneOf: [variant('x', 'a'), variant('y', 'b')] }, { kind: 'y', b: 1 }, { kind: 'z', b: 1 }],
  ['a root allOf', { allOf: [{ required: ['a'] }, { required: ['b'] }] }, { a: 1, b: 1 }, { a: 1 }],
  ['an optional root', { anyOf: [{ type: 'null' }, withA({ type: 'string' })] }, { a: 'x' }, { a: 1 }],
])('repairs %s and keeps its meaning', async (_, listed, good, bad) => {
  const { schema } = repairInputSchema(listed);
  expect(refusalOfSchema(schema)).toBeUndefined();
  await expect(createParser(schema)(good)).resolves.toEqual(good);
  await expect(createParser(schema)(bad)).rejects.toThrow('#');
});

test('tells the model the choices that a flattened root no longer shows', () => {
  const { schema } = repairInputSchema({ anyOf: [{ required: ['id'] }, { required: ['name', 'city'] }] });
  expect(schema.description).toBe('Give at least (id) or (name, city).');
});

test('renames any properties reversibly', () => {
  const name = fc.oneof(
    fc.string({ unit: 'grapheme', maxLength: 80, size: 'max' }),
    fc.constantFrom('a b', 'a_b', 'a$b', '', '__proto__'),
  );
  const roundTrip = fc.property(fc.uniqueArray(name), (names) => {
    const { schema, restore } = repairInputSchema({
      properties: Object.fromEntries(names.map((key) => [key, { const: key }])),
    });
    const input = Object.fromEntries(Object.entries(schema.properties).map(([key, inner]) => [key, inner.const]));
    expect(refusalOfSchema(schema)).toBeUndefined();
    expect(restore(input)).toEqual(Object.fromEntries(names.map((key) => [key, key])));
  });
  fc.assert(roundTrip, { seed: 1 });
});

test('whatever is listed, a repaired schema is one that the API takes', () => {
  const keyword = fc.constantFrom(
    ...'type properties items prefixItems anyOf oneOf allOf required enum $ref nullable description additionalProperties exclusiveMinimum'.split(
      ' ',
    ),
  );
  const { listed } = fc.letrec((tie) => ({
    listed: fc.dictionary(keyword, tie('value'), { maxKeys: 4 }),
    value: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom(null, true, false, 1, 'object', '#', '#/items', '\ud83d'),
      tie('listed'),
      fc.array(tie('value'), { maxLength: 3 }),
    ),
  }));
  const outcomes = fc.sample(listed, { seed: 1, numRuns: 1000 }).map((schema) => {
    try {
      return refusalOfSchema(repairInputSchema(schema).schema) ?? 'accepted';
    } catch (error) {
      return error.message;
    }
  });
  expect(new Set(outcomes)).toEqual(
    new Set(['accepted', 'its input is not an object', 'its input schema is defined as itself']),
  );
});
