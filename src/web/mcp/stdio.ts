import { serveStdio, StdioServerTransport } from '@modelcontextprotocol/server/stdio';
import type { Host } from './host.js';
import { createServer } from './server.js';

/** Resolves once the connection has ended. */
export function serveOnStdio(host: Host, onerror: (error: Error) => void): Promise<void> {
  return new Promise((resolve) => {
    // The library takes the transport's `onclose` for itself.
    class Transport extends StdioServerTransport {
      override close = () => super.close().finally(resolve);
    }
    serveStdio(() => createServer(host), { transport: new Transport(), onerror });
  });
}
