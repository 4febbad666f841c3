#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { isNamed } from '../agents/errors.js';
import { messageOf } from '../core/errors.js';
import { loadDotEnv } from '../service/settings.js';
import { note } from './output.js';

const WRONG_CALL = 2;

const program = new Command('longhaul').description('Durable Claude agents on Temporal').exitOverride();
const verbs: ((program: Command) => void)[] = [];
for (const addVerb of verbs) addVerb(program);
for (const verb of program.commands) {
  verb.option('--json', 'print the result as JSON').option('--config <file>', 'the file that defines the agents');
}

try {
  loadDotEnv();
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exit(error.exitCode === 0 ? 0 : WRONG_CALL);
  if (!isNamed(error, 'UsageError')) throw error;
  note(`longhaul: ${messageOf(error)}`);
  process.exitCode = WRONG_CALL;
}
