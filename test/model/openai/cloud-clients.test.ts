import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { crc32 } from 'node:zlib';
import { startScriptedModel, text, toolCall } from '../../../src/testing/index.js';
import { cloudClients } from './cloud-clients.js';

const content = [text('Let me look.'), toolCall('look', { at: 'sky' }, 'a')];

const uint32 = (number) => Buffer.from(number.toString(16).padStart(8, '0'), 'hex');
const checksummed = (bytes) => Buffer.concat([bytes, uint32(crc32(bytes))]);
const header = (name, value) =>
  Buffer.from([name.length, ...Buffer.from(name), 7, 0, value.length, ...Buffer.from(value)]);

/** One message of AWS's binary event stream. */
function awsEvent(data) {
  const headers = Buffer.concat([header(':message-type', 'event'), header(':event-type', 'chunk')]);
  const payload = Buffer.from(JSON.stringify({ bytes: btoa(data) }));
  const prelude = checksummed(Buffer.concat([uint32(16 + headers.length + payload.length), uint32(headers.length)]));
  return checksummed(Buffer.concat([prelude, headers, payload]));
}

/** Takes any cloud's path to the scripted model. */
async function relay(request, response) {
  const body = JSON.stringify({ model: 'claude-sonnet-5-6', ...(await json(request)), stream: true });
  const events = await (await fetch(`${model.url}/v1/messages`, { method: 'POST', body })).text();
  if (!request.url.endsWith('/invoke-with-response-stream')) {
    return response.writeHead(200, { 'content-type': 'text/event-stream' }).end(events);
  }
  response.writeHead(200, { 'content-type': 'application/vnd.amazon.eventstream' });
  return response.end(Buffer.concat(events.match(/(?<=^data: ).*/gm).map(awsEvent)));
}

const model = await startScriptedModel(() => content);
const cloud = createServer((request, response) => void relay(request, response));
await once(cloud.listen(0, '127.0.0.1'), 'listening');

afterAll(async () => {
  cloud.close().closeAllConnections();
  await model.close();
});

test.each(Object.keys(cloudClients))('a %s client streams a reply', async (name) => {
  const client = cloudClients[name](`http://127.0.0.1:${cloud.address().port}`);
  const params = { model: 'claude-sonnet-5-6', max_tokens: 100, messages: [{ role: 'user', content: 'Hi' }] };
  let heard = '';
  const stream = client.messages.stream(params, { maxRetries: 0, streamIdleTimeout: 60_000 });
  stream.on('text', (words) => (heard += words));
  expect(await stream.finalMessage()).toMatchObject({ content, stop_reason: 'tool_use' });
  expect(heard).toBe('Let me look.');
  expect(client.models).toBeUndefined();
});

test('their types fit ModelClient', () => {
  const flags = '--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --types node'.split(' ');
  const check = spawnSync('node_modules/.bin/tsc', [...flags, 'test/model/openai/cloud-clients.ts'], {
    encoding: 'utf8',
  });
  expect(check).toMatchObject({ stdout: '', status: 0 });
});
