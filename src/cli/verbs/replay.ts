import { statSync } from 'node:fs';
import { Command } from 'commander';
import type { RunReport } from '../../client/index.js';
import { count } from '../../common/text.js';
import type { Divergence, Source } from '../../history/replay/index.js';
import type { CommonOptions } from '../options.js';
import { indent, note, print, printJson } from '../output.js';
import { describeRun } from '../report-view.js';
import { withClient } from '../session.js';
import { command } from '../words.js';

const NOT_DETERMINISTIC = 1;

export const replayVerb = new Command('replay')
  .description('run the workflow code over a history and print the steps; calls no model and no tool')
  .argument('<id-or-file>', 'an id, an export, or a history from the Temporal UI or `temporal workflow show -o json`')
  .action((name: string, options: CommonOptions) =>
    isFile(name) ? printReplay(name, options) : withClient((client) => printReplay(client.get(name).export(), options)),
  );

/** A mistyped file name should not start a server. */
function isFile(name: string): boolean {
  try {
    return !statSync(name).isDirectory();
  } catch {
    return /\.json$/i.test(name);
  }
}

async function printReplay(source: Source, { json }: CommonOptions): Promise<void> {
  const { DefaultLogger, Runtime } = await import('@temporalio/worker');
  const { replay } = await import('../../history/replay/index.js');
  // The replayer's log only repeats what it returns.
  Runtime.install({
    logger: new DefaultLogger('ERROR', () => {}),
    telemetryOptions: { logging: { filter: 'off' } },
    shutdownSignals: [],
  });
  const { id, executions, reports, divergence } = await replay(source);
  if (divergence) {
    process.exitCode = NOT_DETERMINISTIC;
    return json ? printJson({ id, divergence }) : print(describeDivergence(divergence));
  }
  if (json) for (const report of reports) printJson(report);
  else print(reports.map((report) => describeRun(report) + howToFork(report)).join('\n\n'));
  note(`Replayed ${count(executions, 'execution')}: the workflow code produces this history.`);
}

function howToFork({ id, status, steps }: RunReport): string {
  const step = String(steps.at(-1)?.step ?? 0);
  return status === 'failed' ? `\nTo try another way: ${command('fork', id, '--step', step)} --prompt TEXT` : '';
}

function describeDivergence({ id, execution, eventId, eventType, reason }: Divergence): string {
  return [
    `The workflow code would not produce event ${eventId} (${eventType}) of ${id}, execution ${execution}:`,
    indent(reason),
    'Either the history was edited, or another version of longhaul wrote it. Replay it with that version.',
  ].join('\n');
}
