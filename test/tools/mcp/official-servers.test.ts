import { mkdtemp, readFile, realpath, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { randomPort } from '../../../src/embedded/server/ports.js';
import { call, cleanUp, listen, open, findRefusal } from './helpers.js';

const official = (name) => `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`;
const overHttp = ['--require', './test/tools/mcp/loopback-only.cjs', official('everything'), 'streamableHttp'];

afterEach(cleanUp);

async function everything(transport) {
  if (transport === 'stdio') return open({ command: process.execPath, args: [official('everything')] });
  const port = await randomPort();
  await listen(overHttp, port);
  return open({ url: `http://127.0.0.1:${port}/mcp` });
}

test.each(['stdio', 'HTTP'])('uses the everything server over %s', async (transport) => {
  const server = await everything(transport);
  const { tools, notices } = await server.list();
  expect(findRefusal(tools.map((tool) => tool.definition))).toBeUndefined();
  expect(notices).toEqual([expect.stringContaining('only as an MCP task')]);

  expect(await call(server, 's__get-sum', { a: 2, b: 3 })).toContain('5');
  expect(await call(server, 's__get-tiny-image')).toContainEqual(expect.objectContaining({ type: 'image' }));
  expect(await call(server, 's__get-resource-links', { count: 1 })).toContain('demo://');
  expect(await call(server, 's__get-resource-reference', { resourceType: 'Blob' })).toContain('Resource 1');
  const weather = await call(server, 's__get-structured-content', { location: 'Chicago' });
  expect(JSON.parse(weather)).toHaveProperty('humidity');

  const reports = [];
  const progress = (text) => reports.push(text);
  await call(server, 's__trigger-long-running-operation', { duration: 0.6, steps: 3 }, { progress });
  expect(reports).toContain('1 of 3');
});

test('notices when the everything server dies in a call over HTTP, and finds it again', async () => {
  const port = await randomPort();
  const kill = await listen(overHttp, port);
  const server = open({ url: `http://127.0.0.1:${port}/mcp`, idempotent: false });
  const slow = call(server, 's__trigger-long-running-operation', { duration: 60, steps: 600 }, { progress: kill });
  await expect(slow).rejects.toMatchObject({ name: 'UnknownOutcomeError' });
  await listen(overHttp, port);
  expect(await call(server, 's__echo', { message: 'back' })).toContain('back');
});

test("gives a stdio server none of the worker's variables but those named", async () => {
  process.env.WORKER_SECRET = 'hidden';
  const env = { GIVEN: 'yes', UNSET: undefined };
  const seen = JSON.parse(
    await call(open({ command: process.execPath, args: [official('everything')], env }), 's__get-env'),
  );
  const basics = /^(HOME|LOGNAME|PATH|SHELL|TERM|USER|__CF_USER_TEXT_ENCODING)$/;
  expect(Object.entries(seen).filter(([name]) => !basics.test(name))).toEqual([['GIVEN', 'yes']]);
});

test('reads and writes through the filesystem server, with the policy that its hints imply', async () => {
  const root = await realpath(await mkdtemp(join(tmpdir(), 'longhaul-mcp-')));
  const path = join(root, 'note.txt');
  const server = open({ command: process.execPath, args: [official('filesystem'), root] });
  const { tools, notices } = await server.list();
  expect([findRefusal(tools.map((tool) => tool.definition)), notices]).toEqual([undefined, []]);

  await call(server, 's__write_file', { path, content: 'سلام\n"hi"' });
  expect(await readFile(path, 'utf8')).toBe('سلام\n"hi"');
  expect(await call(server, 's__read_text_file', { path })).toBe('سلام\n"hi"');
  await expect(call(server, 's__read_text_file', { path: `${path}.gone` })).rejects.toMatchObject({
    name: 'ToolError',
  });

  const policy = async (name) => {
    const tool = await server.find(name);
    return [tool.idempotent, tool.parallel, await tool.needsApproval({})];
  };
  expect(await policy('s__read_text_file')).toEqual([true, true, false]);
  expect(await policy('s__write_file')).toEqual([true, false, true]);
  expect((await server.find('s__write_file')).isKeyed).toBe(true);
  expect(await policy('s__move_file')).toEqual([false, false, true]);
  await rm(root, { recursive: true });
});
