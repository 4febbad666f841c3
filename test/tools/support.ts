import { once } from 'node:events';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { jest } from '@jest/globals';

const cleanups = [];
export const cleanUp = (action) => cleanups.push(action);
afterEach(async () => {
  for (const action of cleanups.splice(0).reverse()) await action();
});

export async function use(tool, input = {}, context = {}) {
  const signal = new AbortController().signal;
  return tool.run(await tool.parse(input), { idempotencyKey: 'key', signal, ...context });
}

/** Each page of a paged result, without its notice. */
export async function readPages(tool, input, context = {}) {
  const pages = [];
  for (let offset = 0; offset >= 0;) {
    const [page, next] = (await use(tool, { ...input, offset }, context)).split(/\n\[There is more\D*(\d+).*$/);
    pages.push(page);
    offset = Number(next);
  }
  return pages;
}

export const failure = (name, message) => ({ name, message: expect.stringMatching(message) });
export const toolError = (message) => failure('ToolError', message);

export function folderWith(files = {}) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'longhaul-tools-')));
  cleanUp(() => rmSync(folder, { recursive: true }));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

export async function serve(handler) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(new URL(request.url, 'http://test'));
    handler(requests.at(-1), response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanUp(() => server.close().closeAllConnections());
  const { port } = server.address();
  return { port, host: `127.0.0.1:${port}`, url: `http://127.0.0.1:${port}`, requests };
}

export async function until(condition) {
  while (!condition()) await setTimeout(20);
}

/** Holds back any timer of this length, so that no work has to beat it. Returns the way to fire it. */
export function holdTimer(ms) {
  const [start, held] = [globalThis.setTimeout, []];
  const spy = jest.spyOn(globalThis, 'setTimeout').mockImplementation((action, delay, ...args) => {
    if (delay !== ms) return start(action, delay, ...args);
    held.push(() => action(...args));
    return start(() => {});
  });
  cleanUp(() => spy.mockRestore());
  return () => held.splice(0).forEach((fire) => fire());
}

export const PNG = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==',
  'base64',
);
