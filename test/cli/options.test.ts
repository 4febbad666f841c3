import { parseJsonOption } from '../../src/cli/options.js';

test('JSON in an option keeps every digit of a long integer', () => {
  expect(parseJsonOption('{"account":9007199254740993,"usd":12}')).toEqual({ account: '9007199254740993', usd: 12 });
});
