#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { Command, CommanderError } from 'commander';
import { isNamed } from '../agent/errors.js';
import { noAnswerNotice } from '../client/service/trouble.js';
import { errorMessage } from '../common/errors.js';
import { loadDotEnv, readSettings } from '../settings/settings.js';
import { note } from './output.js';
import { NO_ROOM, noteFullDisk } from './service-watch.js';
import { approvalsVerb } from './verbs/approvals.js';
import { changesVerb } from './verbs/changes.js';
import { consoleVerb } from './verbs/console.js';
import { costVerb } from './verbs/cost.js';
import { approveVerb, rejectVerb } from './verbs/decide.js';
import { deleteVerb } from './verbs/delete.js';
import { diffVerb } from './verbs/diff.js';
import { evalVerb } from './verbs/eval.js';
import { exportVerb } from './verbs/export.js';
import { forkVerb } from './verbs/fork.js';
import { initVerb } from './verbs/init.js';
import { listVerb } from './verbs/list.js';
import { logsVerb } from './verbs/logs.js';
import { mcpVerb } from './verbs/mcp.js';
import { replayVerb } from './verbs/replay.js';
import { resumeVerb } from './verbs/resume.js';
import { runVerb } from './verbs/run.js';
import { scheduleVerb } from './verbs/schedule.js';
import { downVerb, statusVerb, upVerb, workerVerb } from './verbs/service.js';
import { showVerb } from './verbs/show.js';
import { answerVerb, cancelVerb, sendVerb } from './verbs/steer.js';

const WRONG_CALL = 2;
/** These are gRPC's codes for "deadline exceeded" and "unavailable". */
const NO_ANSWER_CODES = new Set([4, 14]);
const GROUPS = {
  'Run:': [runVerb, resumeVerb, forkVerb, evalVerb, scheduleVerb, mcpVerb],
  'Steer:': [sendVerb, answerVerb, approvalsVerb, approveVerb, rejectVerb, cancelVerb],
  'Inspect:': [consoleVerb, listVerb, showVerb, costVerb, changesVerb, diffVerb, exportVerb, replayVerb],
  'Operate:': [initVerb, deleteVerb, upVerb, downVerb, statusVerb, logsVerb, workerVerb],
};

const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8')) as {
  version: string;
};
const program = new Command('longhaul').description('Durable Claude agents on Temporal').exitOverride();
// Otherwise a prompt or a reason that reads `--version` would be taken for this option.
program.version(version, '--version', 'print the version').enablePositionalOptions();
for (const [heading, verbs] of Object.entries(GROUPS)) {
  program.commandsGroup(heading);
  for (const verb of verbs) {
    for (const leaf of verb.commands.length > 0 ? verb.commands : [verb]) {
      leaf.option('--json', 'print the result as JSON').option('--config <file>', 'the file that defines the agents');
      leaf.copyInheritedSettings(program);
    }
    program.addCommand(verb.copyInheritedSettings(program));
  }
}

// A reader such as `head` may leave before the end.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') note(`longhaul: Cannot write the result: ${error.message}`);
  process.exit(error.code === 'EPIPE' ? undefined : WRONG_CALL);
});

/** Puts an expected error into words for the user. A bug of ours gets no words, so its stack is shown. */
async function explain(error: unknown): Promise<string | undefined> {
  // The error may be that the settings cannot be read.
  const isDiskFull = await noteFullDisk().catch(() => false);
  if (isNamed(error, 'UsageError')) return errorMessage(error);
  if (isDiskFull) return NO_ROOM;
  const { isGrpcServiceError } = await import('@temporalio/client');
  const refusal = [error, (error as Error).cause].find(isGrpcServiceError);
  if (refusal && NO_ANSWER_CODES.has(refusal.code)) return noAnswerNotice(readSettings());
  return refusal && `The request to Temporal failed: ${refusal.details}. Check on it with: longhaul status`;
}

try {
  loadDotEnv();
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exit(error.exitCode === 0 ? 0 : WRONG_CALL);
  const message = await explain(error);
  if (!message) throw error;
  note(`longhaul: ${message}`);
  process.exitCode = WRONG_CALL;
  // A request to a part that does not answer would keep the process alive.
  setTimeout(() => process.stdout.write('', () => process.exit()), 100).unref();
}
