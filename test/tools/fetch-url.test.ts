import { gzipSync } from 'node:zlib';
// From the build, because HTML is parsed on a thread of its own.
import { fetchUrl } from '../../dist/tools/index.js';
import { readDirective } from '../../src/agent/returns.js';
import { isPublicAddress } from '../../src/tools/support/public-network.js';
import { failure, PNG, serve, toolError, use } from './support.js';

async function fetchFrom(handler, options = {}, context = {}) {
  const { url, host } = await serve(handler);
  return use(fetchUrl({ allowPrivate: [host], ...options }), { url }, context);
}
const page = (type, body) => (_, response) => response.setHeader('content-type', type).end(body);

describe('the guard', () => {
  test('tells public addresses from all others', () => {
    const v4 = '0.0.0.0 10.1.2.3 100.64.0.1 127.9.9.9 168.63.129.16 169.254.1.1 172.31.0.1 192.168.0.1 198.18.0.1';
    const v6 = ':: ::1 ::7f00:1 ::ffff:10.0.0.1 ::ffff:7f00:1 64:ff9b::a00:1 2002:a00:1:: fd00::1 fe80::1%eth0 fec0::1';
    expect(`${v4} ${v6} 224.0.0.1 255.255.255.255 ff02::1 junk`.split(' ').filter(isPublicAddress)).toEqual([]);
    expect(['8.8.8.8', '172.32.0.1', '2606:4700::1111', '::ffff:8.8.8.8'].every(isPublicAddress)).toBe(true);
  });

  test.each(['127.0.0.1', 'localhost', '2130706433', '0x7f.1', '0177.0.0.1', '127.1', '[::ffff:127.0.0.1]'])(
    'refuses this machine spelled %s',
    async (host) => {
      const { port, requests } = await serve(page('text/plain', 'secret'));
      await expect(use(fetchUrl(), { url: `http://${host}:${port}` })).rejects.toMatchObject(toolError(/internal/));
      expect(requests).toEqual([]);
    },
  );

  test.each(['127.0.0.1', 'localhost'])('refuses a redirect to %s', async (host) => {
    const { port, requests } = await serve(page('text/plain', 'secret'));
    const fetching = fetchFrom((_, response) => response.writeHead(302, { location: `http://${host}:${port}` }).end());
    await expect(fetching).rejects.toMatchObject(toolError(/internal/));
    expect(requests).toEqual([]);
  });

  test.each(['file:///nothing', 'data:,x', 'words'])('refuses %s', async (url) => {
    await expect(use(fetchUrl(), { url })).rejects.toMatchObject(toolError(/https:/));
  });
});

test('follows a redirect and returns the readable text, with whole links', async () => {
  const html = `<title>Tea</title><style>p{}</style><nav>Menu</nav><h1>Green &amp; black</h1><script>run()</script>
    <p>See <a href="prices">prices</a>.</p><table><tr><td>Sencha<td>12<tr><td>Assam<td>9</table>`;
  const text = await fetchFrom(({ pathname }, response) =>
    pathname === '/' ? response.writeHead(301, { location: '/tea/' }).end() : page('text/html', html)(0, response),
  );
  expect(
    text
      .trim()
      .replace(/http:\/\/[\d.:]+/g, '')
      .split(/\s*\n\s*/),
  ).toEqual(['/tea/', 'Tea', 'Green & black', 'See prices [/tea/prices].', 'Sencha | 12 |', 'Assam | 9 |']);
});

test.each([
  ['text/plain; charset=windows-1251', Buffer.from([0xf7, 0xe0, 0xe9])],
  ['text/html', Buffer.from('<meta charset="windows-1251">\xf7\xe0\xe9', 'latin1')],
  ['text/html; charset=nonsense', 'чай'],
  ['application/json', Buffer.from('\ufeffчай', 'utf16le')],
])('decodes %s', async (type, body) => {
  expect(await fetchFrom(page(type, body))).toMatch(/\nчай$/);
});

test('returns an image as a block, and refuses other binary data', async () => {
  expect(readDirective(await fetchFrom(page('text/plain', PNG))).blocks[0].source.media_type).toBe('image/png');
  await expect(fetchFrom(page('application/zip', Buffer.alloc(9)))).rejects.toMatchObject(toolError(/binary/));
});

test('stops at the size limit in an endless compressed body, and pages the rest', async () => {
  const member = gzipSync('a'.repeat(1e6));
  const endless = (_, response) => {
    const pour = () => response.write(member, (error) => error || setImmediate(pour));
    response.setHeader('content-encoding', 'gzip');
    pour();
  };
  expect(await fetchFrom(endless, { maxBytes: 99, pageSize: 5 })).toMatch(/first 99 bytes.*\n\naaaaa\n.*offset 5/);
});

test.each([
  ['a body that never ends', (_, response) => response.write('a')],
  ['markup that takes minutes to parse', page('text/html', '<div>'.repeat(999_999))],
])('gives up on %s when its time is over', async (_, handler) => {
  await expect(fetchFrom(handler, {}, { signal: AbortSignal.timeout(700) })).rejects.toThrow(/aborted/);
});

test('is tried again only for a status that may pass', async () => {
  const answering = (status) => fetchFrom((_, response) => response.writeHead(status).end());
  await expect(answering(404)).rejects.toMatchObject(toolError(/404/));
  await expect(answering(503)).rejects.toMatchObject(failure('RetryableError', /503/));
});
