import { findNearest } from '../../src/common/nearest.js';
import { checkOptions, is } from '../../src/common/options.js';

const shape = {
  root: is.required(is.filled),
  dry: is.boolean,
  headers: is.recordOf(is.string),
  network: is.either(is.boolean, is.listOf(is.string)),
  retry: is.options({ maximumAttempts: is.limit, initialInterval: is.duration }),
};

test.each([
  [{ dryRun: true }, 'there is no option "dryRun". Did you mean "dry"?'],
  [{ colour: 1 }, 'there is no option "colour". The options are: root, dry, headers, network, retry.'],
  [{ constructor: 1 }, 'there is no option "constructor".'],
  [{ retry: { maxAttempts: 1 } }, 'there is no option "retry.maxAttempts". Did you mean "retry.maximumAttempts"?'],
  [{ root: undefined }, 'root is missing. It must be a string that is not empty.'],
  [{ dry: 'false' }, 'dry must be true or false, not the string "false".'],
  [{ dry: null }, 'dry must be true or false, not null.'],
  [{ retry: 3 }, 'retry must be an object, as in { maximumAttempts, initialInterval }, not 3.'],
  [{ retry: { initialInterval: '30' } }, 'retry.initialInterval must be a duration'],
  [{ retry: { initialInterval: NaN } }, 'retry.initialInterval must be a duration'],
  [{ network: ['a', undefined] }, 'network[1] is missing.'],
  [{ network: {} }, 'network must be true or false, or an array, not an object.'],
  [{ headers: new Map() }, 'headers must be an object, not a Map.'],
  [{ headers: { a: 1 } }, 'headers.a must be a string, not 1.'],
  [{ headers: 'Bearer secret' }, 'headers must be an object, not a string.'],
])('%j is refused', (bad, message) => {
  expect(() => checkOptions('f()', { root: '.', ...bad }, shape)).toThrow(`f(): ${message}`);
});

test.each([['.'], [null], [[]], [true], [Promise.resolve({})]])('%j is not an object of options', (given) => {
  expect(() => checkOptions('f()', given, shape)).toThrow(/the options must be an object, as in \{ root, dry/);
});

test('undefined counts as not given', () => {
  const given = { root: '.', dry: undefined, other: undefined, headers: { a: undefined } };
  expect(() => checkOptions('f()', given, shape)).not.toThrow();
});

test.each([
  ['needApproval', 'needsApproval'],
  ['requiresApproval', 'needsApproval'],
  ['input_schema', 'inputSchema'],
  ['parameters', 'inputSchema'],
  ['execute', 'run'],
  ['systemPrompt', 'system'],
  ['baseUrl', 'baseURL'],
  ['timeoutMs', 'timeout'],
  ['id', 'ids'],
  ['colour', undefined],
])('%s is taken for %s', (given, meant) => {
  const known = ['needsApproval', 'inputSchema', 'run', 'system', 'baseURL', 'timeout', 'ids'];
  expect(findNearest(given, known)).toBe(meant);
});
