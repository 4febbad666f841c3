// Starts the embedded service in a temporary home, and serves the page and the chat's routes.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { serve } from '@hono/node-server';
import { build } from 'esbuild';
import { connect } from 'longhaul/client';
import { createHandler } from 'longhaul/http';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const cwd = mkdtempSync(join(tmpdir(), 'longhaul-chat-'));
// The example stays off any Temporal service or home that this shell is set up for.
for (const name of Object.keys(process.env))
  if (/^(LONGHAUL_|TEMPORAL_(?!CLI_PATH))/.test(name)) delete process.env[name];
const longhaul = (...args) => execFileSync(process.execPath, [here('../../dist/cli/main.js'), ...args], { cwd });

for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit());
process.on('exit', () => {
  longhaul('down');
  rmSync(cwd, { recursive: true });
});
longhaul('up', '--config', here('longhaul.config.ts'));

const handler = createHandler({
  client: await connect({ home: join(cwd, '.longhaul') }),
  agent: 'support',
  basePath: '/api',
  // Everybody is the same guest here. An application takes the user from its session.
  authorize: () => ({ labels: { user: 'guest' }, name: 'guest' }),
});

const page = { entryPoints: [here('page.jsx')], bundle: true, minify: true, jsx: 'automatic', write: false };
const files = new Map([
  ['/', ['text/html', readFileSync(here('index.html'), 'utf8')]],
  ['/page.js', ['text/javascript', (await build(page)).outputFiles[0].text]],
]);

function respond(request) {
  const [type, body] = files.get(new URL(request.url).pathname) ?? [];
  return body ? new Response(body, { headers: { 'content-type': `${type}; charset=utf-8` } }) : handler(request);
}

serve({ fetch: respond, hostname: '127.0.0.1', port: Number(process.env.PORT ?? 3000) }, ({ port }) =>
  console.log(`The chat is at http://127.0.0.1:${port}/ and its model is scripted. Stop it with Ctrl-C.`),
);
