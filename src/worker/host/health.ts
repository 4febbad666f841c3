import { once } from 'node:events';
import { createServer } from 'node:http';
import type { Client } from '@temporalio/client';
import type { Worker } from '@temporalio/worker';
import { isAnswering } from '../../client/service/trouble.js';
import { errorMessage, UsageError } from '../../common/errors.js';
import type { ListenAddress } from '../../settings/settings.js';

const SERVICE_DEADLINE_MS = 2000;

/**
 * `/live` answers while the process does. `/ready` also wants a worker that takes work, and a service that answers.
 * They differ because restarting a worker for its service's outage would cut running calls off.
 */
export async function serveHealth({ host, port }: ListenAddress, worker: Worker, client: Client): Promise<void> {
  const server = createServer(({ url }, response) => {
    if (url !== '/live' && url !== '/ready') return void response.writeHead(404).end();
    void Promise.resolve(url === '/live' ? 'ok' : checkReadiness(worker, client)).then((status) => {
      response.writeHead(status === 'ok' ? 200 : 503, { 'content-type': 'application/json' });
      response.end(JSON.stringify({ status }));
    });
  });
  await once(server.listen(port, host), 'listening').catch((error: unknown) => {
    throw new UsageError(`Cannot listen on LONGHAUL_HEALTH_ADDRESS: ${errorMessage(error)}. Choose another address.`);
  });
}

async function checkReadiness(worker: Worker, client: Client): Promise<string> {
  if (worker.getState() !== 'RUNNING') return 'stopping';
  return (await isAnswering(client, SERVICE_DEADLINE_MS)) ? 'ok' : 'service unreachable';
}
