import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { sequence, toolCall } from '../../src/testing/index.js';
import { openProject, until } from './project.js';

const newKey = () => randomBytes(32).toString('base64');
const KEY = newKey();
const STORED_REPLY = 'confidential '.repeat(15_000);
let project, ui;

beforeAll(async () => {
  project = await openProject({ LONGHAUL_ENCRYPTION_KEY: KEY });
  project.model.play(sequence([{ type: 'text', text: STORED_REPLY }, toolCall('large'), toolCall('fail')]));
  await project.json(['run', 'confidential prompt', '--id', 'chat', '--chat', '--detach']);
  while ((await project.json(['show', 'chat'])).status !== 'waiting');
  ui = (await project.json(['status'])).server.ui;
});
afterAll(() => project.close());

async function send(path, headers = {}, body?) {
  const sent = request(ui + path, { method: body ? 'POST' : 'GET', headers });
  const [response] = await once(sent.end(body && JSON.stringify(body)), 'response');
  return { status: response.statusCode, body: await text(response) };
}

test('with a key, neither the conversation nor the key is on disk', () => {
  const stored = project.stored();
  expect([stored.includes('binary/longhaul-aes'), stored.includes('confidential'), stored.includes(KEY)]).toEqual([
    true,
    false,
    false,
  ]);
});

test('the UI answers its own address, and no other host or origin', async () => {
  const path = '/api/v1/namespaces/default/workflows';
  expect((await send(path)).status).toBe(200);
  await until(async () => (await send(path)).body.includes('chat'));
  expect((await send(path, { host: 'localhost:9999' })).status).toBe(200);
  for (const headers of [
    { host: 'page.example' },
    { host: 'localhost.page.example' },
    { origin: 'http://page.example' },
  ]) {
    expect((await send(path, headers)).status).toBe(403);
  }
});

test('the codec endpoint decrypts and fetches stored payloads, for the UI alone', async () => {
  const { history } = JSON.parse((await send('/api/v1/namespaces/default/workflows/chat/history')).body);
  const payloads = history.events.flatMap(
    (event) =>
      (event.workflowExecutionStartedEventAttributes?.input ?? event.activityTaskCompletedEventAttributes?.result)
        ?.payloads ?? [],
  );
  const decoded = JSON.parse((await send('/codec/decode', { origin: ui }, { payloads })).body);
  const texts = decoded.payloads.map(({ data }) => Buffer.from(data ?? '', 'base64').toString());
  expect(texts[0]).toContain('confidential prompt');
  expect(texts.some((words) => words.includes(STORED_REPLY))).toBe(true);
  for (const headers of [{}, { origin: 'http://localhost:1' }]) {
    expect((await send('/codec/decode', headers, { payloads })).status).toBe(403);
  }
});

test('a wrong or missing key is refused and harms no run, and a rotated key reads on', async () => {
  const attempts = [
    [['up'], newKey()],
    [['up'], ''],
    [['show', 'chat'], newKey()],
    [['send', 'chat', 'hello'], ''],
  ].map(async ([args, key]) => {
    const { code, stderr } = await project.cli(args, { LONGHAUL_ENCRYPTION_KEY: key });
    expect([args, code, stderr]).toEqual([args, 2, expect.stringContaining('LONGHAUL_ENCRYPTION_KEY')]);
  });
  await Promise.all(attempts);
  const rotated = { LONGHAUL_ENCRYPTION_KEY: `${newKey()},${KEY}` };
  await project.json(['up'], rotated);
  expect(await project.json(['show', 'chat'], rotated)).toMatchObject({ status: 'waiting', text: 'done' });
});
