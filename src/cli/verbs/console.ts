import { once } from 'node:events';
import { Command } from 'commander';
import { UsageError } from '../../common/errors.js';
import { ensureWorker } from '../../embedded/index.js';
import { readSettings } from '../../settings/settings.js';
import { type CommonOptions, wholeNumber } from '../options.js';
import { note, print, printJson } from '../output.js';
import { waitOutOutages } from '../service-watch.js';
import { withClient } from '../session.js';

export const consoleVerb = new Command('console')
  .description('serve the web console: approvals, runs and batches in a browser')
  .option('--port <number>', 'default: any that is free', wholeNumber(0))
  .option('--host <address>', 'for a container: listen there in place of 127.0.0.1')
  .action(async ({ port, host, config, json }: CommonOptions & { port?: number; host?: string }) => {
    const settings = readSettings();
    const token = process.env.LONGHAUL_CONSOLE_TOKEN || undefined;
    if (port && port > 65_535) throw new UsageError(`There is no port ${port}. Give one up to 65535.`);
    if (token && !/^[\w-]{16,}$/.test(token)) {
      throw new UsageError('LONGHAUL_CONSOLE_TOKEN needs 16 or more letters, digits, "_" or "-". Set it, or unset it.');
    }
    const needWorker = async (mode: 'keep' | 'launch') => settings.embedded && ensureWorker(settings, { config, mode });
    const { serveConsole } = await import('../../web/console/server.js');
    waitOutOutages();
    await withClient(async (client) => {
      const server = await serveConsole({ client, port, host: host || undefined, token, needWorker });
      const stopped = Promise.race(['SIGINT', 'SIGTERM'].map((signal) => once(process, signal)));
      if (json) printJson({ url: server.url });
      else print(server.url);
      note('Whoever has this link can see and steer every run. Ctrl-C stops the console, and the runs go on.', 'dim');
      await stopped;
      server.close();
    });
    // A call that Temporal has not answered would keep the process alive.
    process.exit();
  });
