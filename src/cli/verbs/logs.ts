import { Command } from 'commander';
import type { LogEntry } from '../../embedded/log-file.js';
import { readLog } from '../../embedded/log-reader.js';
import { readSettings } from '../../settings/settings.js';
import { type CommonOptions, wholeNumber } from '../options.js';
import { note, print } from '../output.js';

interface Options extends CommonOptions {
  lines: number;
  follow?: boolean;
  run?: string;
}

export const logsVerb = new Command('logs')
  .description('print the log of the embedded supervisor, server and worker')
  .option('-n, --lines <count>', 'how many of the latest entries', wholeNumber(0), 100)
  .option('-f, --follow', 'keep printing new entries')
  .option('--run <id>', 'only the entries about this run')
  .action(printLog);

async function printLog({ lines, follow = false, run, json }: Options): Promise<void> {
  const { home, embedded } = readSettings();
  if (!embedded) note('This is the log of the embedded service. `longhaul worker` logs to its standard error.');
  let latest = lines;
  for await (const batch of readLog(home, follow)) {
    const entries = batch.filter(({ runId }) => !run || runId === run);
    if (entries.length === 0 && !follow) note('Nothing has been logged yet.');
    for (const entry of entries.slice(Math.max(0, entries.length - latest)))
      print(json ? JSON.stringify(entry) : formatEntry(entry));
    latest = Infinity;
  }
}

function formatEntry({ time, level, source, msg, ...fields }: LogEntry): string {
  const details = Object.entries(fields).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  return [time, level.padEnd(5), source.padEnd(10), msg, ...details].join(' ');
}
