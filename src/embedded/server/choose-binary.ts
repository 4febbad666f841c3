import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { UsageError } from '../../common/errors.js';
import type { Environment } from '../../settings/settings.js';
import { databaseIn } from '../home.js';
import { findInstalled, findTemporalBinary, SERVER_VERSION } from './binary.js';
import { hasDatabase, listColumns } from './database.js';
import { startServer } from './server.js';
import { describeProgram, readServerVersion, refuseVersion, serverRecord, suits } from './version.js';

/** Finds a Temporal CLI that suits the home's database. */
export async function chooseBinary(home: string, env: Environment): Promise<string> {
  if (!hasDatabase(home)) return findTemporalBinary(env);
  const wanted = serverRecord(home).read()?.version;
  if (!wanted) return chooseBySchema(home, env);
  if (suits(SERVER_VERSION, wanted)) return findTemporalBinary(env);
  // The server's start checks the version, and refuses a wrong one.
  const installed = await findInstalled(env);
  if (installed) return installed;
  throw refuseVersion(home, wanted, `longhaul's own has server ${SERVER_VERSION}`);
}

/** A home from before versions were recorded suits a program that makes a database with the same columns. */
async function chooseBySchema(home: string, env: Environment): Promise<string> {
  const columns = await listColumns(home);
  const tried = [];
  for (const binary of new Set([await findTemporalBinary(env), await findInstalled(env)])) {
    if (!binary) continue;
    const version = await readServerVersion(binary);
    if (version && (await listNewColumns(binary).catch(() => 'it does not start')) === columns) return binary;
    tried.push(describeProgram(binary, version));
  }
  throw new UsageError(
    `${databaseIn(home)} was made by another Temporal server than any here (${tried.join('; ')}). ` +
      'Set TEMPORAL_CLI_PATH to the Temporal CLI that made it (https://github.com/temporalio/cli/releases).',
  );
}

async function listNewColumns(binary: string): Promise<string> {
  const directory = await mkdtemp(join(tmpdir(), 'longhaul-schema-'));
  try {
    await (await startServer({ directory, binary, tuned: false })).stop();
    return await listColumns(directory);
  } finally {
    await rm(directory, { recursive: true, force: true });
  }
}
