import dns from 'node:dns';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { jest } from '@jest/globals';
import ipaddr from 'ipaddr.js';
import { openAICompatible } from '../../src/model/openai/index.js';
import { getWeather } from '../../src/tools/index.js';
import { download } from '../../src/tools/support/download.js';
import { failure, serve, toolError, use } from './support.js';

const tunnels = [];
// Whichever host it is asked for, this proxy leads only to loopback.
const proxy = createServer((request, response) => {
  tunnels.push(new URL(request.url).host);
  response.writeHead(404).end();
}).on('connect', ({ url }, socket) => {
  tunnels.push(url);
  const upstream = connect(Number(url.split(':').at(-1)), '127.0.0.1');
  socket.write('HTTP/1.1 200 OK\r\n\r\n');
  for (const end of [socket, upstream]) end.on('error', () => {}).unref();
  socket.pipe(upstream).pipe(socket);
});

beforeAll(() => once(proxy.listen(0, '127.0.0.1'), 'listening'));
afterAll(() => void proxy.close());
beforeEach(() => {
  const url = `http://127.0.0.1:${proxy.address().port}`;
  Object.assign(process.env, { http_proxy: url, https_proxy: url, no_proxy: '' });
  tunnels.length = 0;
});
afterEach(() => void jest.restoreAllMocks());

const get = (url, allow = []) => download(new URL(url), allow, 99, new AbortController().signal);
const site = () => serve((_, response) => response.writeHead(404).end());

test('get_weather and the Chat Completions client use the proxy', async () => {
  const [weather, chat] = [await site(), await site()];
  await expect(use(getWeather({ geocodingUrl: weather.url }), { city: 'Paris' })).rejects.toThrow('404');
  const { messages } = openAICompatible({ baseURL: chat.url });
  await expect(messages.stream({ model: 'm', max_tokens: 1, messages: [] }).finalMessage()).rejects.toThrow('404');
  expect(tunnels).toEqual([weather.host, chat.host]);
});

describe('fetch_url behind a proxy', () => {
  test('asks it for the address that was checked, and keeps the name for the site', async () => {
    // Loopback stands in for a public address.
    jest.spyOn(ipaddr.IPv4.prototype, 'range').mockReturnValue('unicast');
    const { port, host } = await serve((_, response) => response.end(response.req.headers.host));
    expect(String((await get(`http://localhost:${port}`)).bytes)).toBe(`localhost:${port}`);
    expect(tunnels).toEqual([host]);
  });

  test.each(['http://127.0.0.1', 'https://localhost', 'http://[::ffff:127.0.0.1]'])(
    'refuses %s, after a redirect too',
    async (origin) => {
      const { port, requests } = await site();
      const location = `${origin}:${port}`;
      const allowed = await serve((_, response) => response.writeHead(302, { location }).end());
      await expect(get(location)).rejects.toMatchObject(toolError(/internal/));
      await expect(get(allowed.url, [allowed.host])).rejects.toMatchObject(toolError(/internal/));
      expect([tunnels, requests]).toEqual([[allowed.host], []]);
    },
  );

  test('leaves a name that it cannot look up to the proxy only if that is allowed', async () => {
    jest.spyOn(dns.promises, 'lookup').mockRejectedValue({ code: 'ENOTFOUND' });
    const url = `http://localhost:${(await site()).port}`;
    await expect(get(url)).rejects.toMatchObject(failure('RetryableError', /allowPrivate/));
    await get(url, ['localhost']);
    expect(tunnels).toEqual([new URL(url).host]);
  });

  test.each([
    ['NO_PROXY', () => ({ no_proxy: '127.0.0.1' })],
    ['a SOCKS proxy', () => ({ http_proxy: `socks5://127.0.0.1:${proxy.address().port}` })],
  ])('connects directly with %s, and still checks', async (_, settings) => {
    Object.assign(process.env, settings());
    const { url, host, requests } = await site();
    await expect(get(url)).rejects.toMatchObject(toolError(/internal/));
    await get(url, [host]);
    expect([tunnels.length, requests.length]).toEqual([0, 1]);
  });
});
