import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { Hono } from 'hono';
import type { Longhaul } from '../../client/index.js';
import { built } from '../../common/dist.js';
import { errorMessage, UsageError } from '../../common/errors.js';
import { createApi } from '../api.js';
import type { Env } from '../caller.js';
import { HttpError, noSuchRoute, toOperatorError, toResponse } from '../errors.js';
import { checkSite, checkToken, protectPages } from './access.js';
import { operatorRoutes } from './routes.js';

export interface ConsoleOptions {
  client: Longhaul;
  /** Default: any that is free. */
  port?: number;
  host?: string;
  token?: string;
  /** Called before an action that a worker has to carry out. `launch` is for one that should run the latest code. It gives `false` if the workers are not ours to start. */
  needWorker?: (mode: 'keep' | 'launch') => Promise<unknown>;
}

const FILES = [
  ['/', 'index.html', 'text/html'],
  ['/app.js', 'app.js', 'text/javascript'],
  ['/app.css', 'app.css', 'text/css'],
] as const;

export async function serveConsole(options: ConsoleOptions): Promise<{ url: string; close(): void }> {
  const { port = 0, host = '127.0.0.1', token = randomBytes(24).toString('base64url') } = options;
  const listener = getRequestListener(createApp(options, token).fetch, { overrideGlobalObjects: false });
  const server = createServer((request, response) => void listener(request, response));
  await once(server.listen(port, host), 'listening').catch((error: NodeJS.ErrnoException) => {
    const cause = error.code === 'EADDRINUSE' ? 'it is in use' : errorMessage(error);
    throw new UsageError(`The console cannot listen on port ${port}: ${cause}. Choose another with --port.`);
  });
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/#token=${token}`,
    close: () => server.close().closeAllConnections(),
  };
}

function createApp({ client, needWorker }: ConsoleOptions, token: string): Hono<Env> {
  const inbox = client.inbox();
  const authorize = () => ({ labels: {}, name: 'console', approves: true });
  const api = createApi({ client, authorize }, { isOperator: true }).route('/', operatorRoutes(client, inbox));
  const app = new Hono<Env>()
    .onError((error) => toResponse(toOperatorError(error)))
    .notFound(() => toResponse(noSuchRoute()))
    .use(protectPages, checkSite)
    .use('/api/*', checkToken(token))
    .post('/api/:kind{runs|batches}/:id/:action', async (c, next) => {
      const { id, action } = c.req.param();
      await needWorker?.(['resume', 'fork', 'fork-rest'].includes(action) ? 'launch' : 'keep');
      await next();
      inbox.forget(id);
    })
    .post('/api/worker', async (c) => {
      if (needWorker && (await needWorker('keep')) !== false) return c.json({});
      throw new HttpError(
        409,
        'InvalidInput',
        'This service has workers of its own. Ask whoever runs them to start one.',
      );
    })
    .route('/api', api);
  for (const [path, file, type] of FILES) {
    const headers = { 'content-type': `${type}; charset=utf-8`, 'cache-control': 'no-cache' };
    app.get(path, async (c) => c.body(await readFile(built(`web/console/static/${file}`), 'utf8'), { headers }));
  }
  return app;
}
