import { preparePrompt } from '../../src/client/prompt.js';
import { toItems } from '../../src/client/batch/intake.js';
import { payloadLimits } from '../../src/log/size.js';

const pdf = (words) => ({
  type: 'document',
  source: { type: 'base64', media_type: 'application/pdf', data: btoa(`%PDF-1.7\n${words}\n%%EOF\n`) },
});

test('items with files are told apart by what the files hold', async () => {
  const link = { temporal: { options: { loadedDataConverter: {} } } };
  async function nameOf(words) {
    const intake = { batch: 'b', agent: undefined, context: undefined };
    for await (const { id } of toItems(link, [[pdf(words), 'Read it.']], intake)) return id;
  }
  expect(await nameOf('one')).toBe(await nameOf('one'));
  expect(await nameOf('one')).not.toBe(await nameOf('two'));
});

test.each([
  [{ id: 'a', prompt: 'go' }, /item 1.*"item.id".*"item.key"/],
  [{ key: 'a', promt: 'go' }, /"item.promt".*"item.prompt"/],
  [{ key: 'a' }, /item.prompt is missing/],
])('the item %j is refused', async (item, message) => {
  await expect(toItems({}, [item], { batch: 'b' }).next()).rejects.toThrow(message);
});

test('a prompt with a file is measured to the byte', async () => {
  const prompt = [pdf('one'), { type: 'text', text: '"é"' }];
  const bytes = Buffer.byteLength(JSON.stringify(prompt));
  const prepare = (limit) => preparePrompt(prompt, 'prompt', { ...payloadLimits(true), prompt: limit });
  expect(await prepare(bytes)).toEqual(prompt);
  await expect(prepare(bytes - 1)).rejects.toThrow(`may take ${bytes - 1}`);
});
