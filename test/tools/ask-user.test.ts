import { askUser } from '../../dist/tools/index.js';

test('waits for its answer from outside, for as long as it is told', () => {
  expect(askUser()).toMatchObject({ name: 'ask_user', external: { timeoutMs: undefined } });
  expect(askUser({ timeout: '30 days' }).external).toEqual({ timeoutMs: 30 * 86_400_000 });
});

test('needs a question, and may offer options', async () => {
  const input = { question: 'Which colour?', options: ['red', 'green'] };
  expect(await askUser().parse(input)).toEqual(input);
  await expect(askUser().parse({ question: ' ' })).rejects.toThrow(/question/);
});
