import { Command, Option } from 'commander';
import type { ServiceStatus } from '../../client/service/inspect.js';
import { isBlocked } from '../../client/service/trouble.js';
import { errorMessage, UsageError } from '../../common/errors.js';
import { writeBootFile } from '../../embedded/boot/index.js';
import { embeddedStatus, ensureWorker, stopEmbedded } from '../../embedded/index.js';
import { stayUp } from '../../embedded/stay-up.js';
import { readSettings, type Settings } from '../../settings/settings.js';
import type { CommonOptions } from '../options.js';
import { indent, note, print, printJson } from '../output.js';
import { IN_A_BROWSER } from '../words.js';

interface UpOptions extends CommonOptions {
  foreground?: boolean;
  atBoot?: boolean;
}

export const upVerb = new Command('up')
  .description('start the embedded server and a worker with this config and this environment')
  .option('--foreground', 'stay until SIGTERM or Ctrl-C, and then stop the service; for an init system')
  .addOption(
    new Option('--at-boot', 'only write a systemd unit or launchd agent that starts it at boot').conflicts(
      'foreground',
    ),
  )
  .action(async (options: UpOptions) => {
    const settings = readSettings();
    if (options.atBoot) return prepareBoot(settings, options);
    if (options.foreground) return stayUp(settings, () => up(settings, options));
    return up(settings, options);
  });

async function up(settings: Settings, { config, json }: CommonOptions): Promise<void> {
  const answer = await ensureWorker(settings, { config, mode: 'up' });
  const status = await embeddedStatus(settings);
  if (json) return printJson({ ...status, ...answer });
  for (const notice of answer.notices) note(notice);
  print(`Serving ${answer.agents.join(', ')}.`);
  if (status.server) print(`Temporal UI: ${status.server.ui}`);
}

async function prepareBoot(settings: Settings, { config, json }: CommonOptions): Promise<void> {
  const written = await writeBootFile(settings, config);
  if (json) return printJson(written);
  const { path, enable, disable, notices } = written;
  print(`Wrote ${path}\nTurn it on with:\n${indent(enable.join('\n'))}`);
  print(`To undo that, run this and delete the file:\n${indent(disable.join('\n'))}`);
  for (const notice of notices) note(notice, 'yellow');
}

export const downVerb = new Command('down')
  .description('stop the embedded worker and server; running calls get 10 s to finish')
  .action(async ({ json }: CommonOptions) => {
    const stopped = await stopEmbedded(readSettings());
    if (json) return printJson({ stopped });
    print(stopped ? 'Stopped. Open runs go on after: longhaul up' : 'The embedded service is not running.');
  });

export const workerVerb = new Command('worker')
  .description('run a worker in the foreground, for the embedded service or one of your own')
  .action(async ({ config }: CommonOptions) => {
    const { runForegroundWorker } = await import('../../worker/host/foreground.js');
    // A config may hold handles open, such as a database pool, so the process has to be ended.
    await runForegroundWorker(readSettings(), config).catch((error: unknown) => {
      note(errorMessage(error));
      process.exit(error instanceof UsageError ? 2 : 1);
    });
    process.exit();
  });

export const statusVerb = new Command('status')
  .description('say whether the server and a worker are running, and what needs attention')
  .option('--check', 'exit with 1 if open runs cannot move')
  .action(async ({ json, check }: CommonOptions & { check?: boolean }) => {
    const { inspectService } = await import('../../client/service/inspect.js');
    const status = await inspectService(readSettings()).catch((error: unknown) => {
      if (!check) throw error;
      // A service that cannot be asked is what the check looks for, and no mistake of the caller's.
      note(errorMessage(error));
      process.exit(1);
    });
    if (check && !status.canMove) process.exitCode = 1;
    if (json) return printJson(status);
    print([...describeParts(status), ...status.notices, IN_A_BROWSER].join('\n'));
  });

function describeParts({ embedded, supervisor, server, worker }: ServiceStatus): string[] {
  const describePid = (part: { pid?: number } | null) => part?.pid && `pid ${part.pid}`;
  const foreground = worker?.foreground ?? [];
  const isOnlyForeground = foreground.some((pid) => pid === worker?.pid);
  const rows = [
    embedded && ['Supervisor', describePid(supervisor)],
    ['Server', server && [server.address, describePid(server)].filter(Boolean).join(', ')],
    !isOnlyForeground && [
      'Worker',
      worker?.identities?.join(', ') ?? (isBlocked(worker) ? `${describePid(worker)}, blocked` : describePid(worker)),
    ],
    ...foreground.map((pid) => ['Worker', `pid ${pid}, in the foreground`]),
    worker?.standIn && ['Stand-in', describePid(worker.standIn)],
    server?.ui && ['UI', server.ui],
  ];
  return rows.filter(Array.isArray).map(([name, state]) => `${`${name}`.padEnd(12)}${state ?? 'not running'}`);
}
