// Starts the embedded service and the web server. The chats are in a folder that outlasts both.
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, watchFile, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { serve } from '@hono/node-server';
import { connect } from 'longhaul/client';
import { createApp } from './app.js';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const port = Number(process.env.PORT ?? 3000);
const cwd = resolve(process.env.DATA ?? here('data'));
const [secretFile, outbox] = [join(cwd, 'link-secret'), join(cwd, 'outbox.txt')];
mkdirSync(cwd, { recursive: true });
if (!existsSync(secretFile)) writeFileSync(secretFile, randomBytes(32).toString('hex'), { mode: 0o600 });
const linkSecret = readFileSync(secretFile, 'utf8');

// The example stays off any Temporal service or home that this shell is set up for.
for (const name of Object.keys(process.env))
  if (/^(LONGHAUL_|TEMPORAL_(?!CLI_PATH))/.test(name)) delete process.env[name];
const env = { ...process.env, API_URL: `http://127.0.0.1:${port}/api`, LINK_SECRET: linkSecret, OUTBOX: outbox };
const longhaul = (...args) => execFileSync(process.execPath, [here('../../dist/cli/main.js'), ...args], { cwd, env });

for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit());
process.on('exit', () => longhaul('down'));
longhaul('up', '--config', here('longhaul.config.ts'));

// The terminal stands in for the manager's mailbox.
let printed = existsSync(outbox) ? readFileSync(outbox).length : 0;
watchFile(outbox, { interval: 200 }, ({ size }) => {
  if (size > printed) process.stdout.write(readFileSync(outbox).subarray(printed, (printed = size)));
});

const fetch = await createApp({ client: await connect({ home: join(cwd, '.longhaul') }), linkSecret });
serve({ fetch, hostname: '127.0.0.1', port }, () =>
  console.log(`The chat is at http://127.0.0.1:${port}/ and its model is scripted. Stop it with Ctrl-C.`),
);
