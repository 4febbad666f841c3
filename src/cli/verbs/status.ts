import type { Command } from 'commander';
import type { ServiceStatus } from '../../client/service/inspect.js';
import { readSettings } from '../../settings/settings.js';
import { print, printJson } from '../output.js';

export function statusVerb(program: Command): void {
  program
    .command('status')
    .description('say whether the server and a worker are running, and what needs attention')
    .action(async ({ json }: { json?: boolean }) => {
      const { inspectService } = await import('../../client/service/inspect.js');
      const status = await inspectService(readSettings());
      if (json) return printJson(status);
      print([...partsOf(status), ...status.notices].join('\n'));
    });
}

function partsOf({ embedded, supervisor, server, worker }: ServiceStatus): string[] {
  const pidOf = (part: { pid?: number } | null) => part?.pid && `pid ${part.pid}`;
  const isBlocked = worker?.blocked?.some(({ pid }) => pid === worker.pid);
  const rows = [
    embedded && ['Supervisor', pidOf(supervisor)],
    ['Server', server && [server.address, pidOf(server)].filter(Boolean).join(', ')],
    ['Worker', worker?.identities?.join(', ') ?? (isBlocked ? `${pidOf(worker)}, blocked` : pidOf(worker))],
    worker?.standIn && ['Stand-in', pidOf(worker.standIn)],
    server?.ui && ['UI', server.ui],
  ];
  return rows.filter(Array.isArray).map(([name, state]) => `${`${name}`.padEnd(12)}${state ?? 'not running'}`);
}
