import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import envPaths from 'env-paths';
import which from 'which';
import { built } from '../../common/dist.js';
import { errorMessage, UsageError } from '../../common/errors.js';
import { whileLocked } from '../../common/lock.js';
import type { Environment } from '../../settings/settings.js';
import { readServerVersion, suits } from './version.js';

const VERSION = '1.7.0';
/** The server inside that CLI. */
export const SERVER_VERSION = '1.31.0';
const INSTALL = 'Install the Temporal CLI (https://docs.temporal.io/cli), then put it on PATH or in TEMPORAL_CLI_PATH.';

/**
 * Finds a Temporal CLI with longhaul's server version. One on PATH may be upgraded at any time, so it comes after
 * longhaul's own, and saves the fetch only if it has the same server.
 */
export async function findTemporalBinary(env: Environment = process.env): Promise<string> {
  const installed = await findInstalled(env);
  if (!installed) return getOwnBinary(env);
  if (env.TEMPORAL_CLI_PATH) return installed;
  if (existsSync(ownPath())) return ownPath();
  if (suits(await readServerVersion(installed), SERVER_VERSION)) return installed;
  // A machine that cannot fetch ours makes do with what it has.
  return getOwnBinary(env).catch(() => installed);
}

/** The program that TEMPORAL_CLI_PATH names, or else the one on PATH. */
export async function findInstalled(env: Environment): Promise<string | undefined> {
  const found = await which(env.TEMPORAL_CLI_PATH || 'temporal', { path: env.PATH, nothrow: true });
  if (found) return resolve(found);
  if (!env.TEMPORAL_CLI_PATH) return undefined;
  throw new UsageError(`TEMPORAL_CLI_PATH is ${env.TEMPORAL_CLI_PATH}, which is not a program. ${INSTALL}`);
}

const ownPath = () => join(envPaths('longhaul', { suffix: '' }).cache, `temporal-${VERSION}`);

/** longhaul's own copy, which is fetched if the cache lacks it. */
async function getOwnBinary(env: Environment): Promise<string> {
  const cached = ownPath();
  if (existsSync(cached)) return cached;
  const onPath = (command: string) => which(command, { path: env.PATH, nothrow: true });
  const conda = (await onPath('micromamba')) ?? (await onPath('mamba')) ?? (await onPath('conda'));
  const sources: Source[] = conda ? [(scratch) => fromCondaForge(conda, scratch), fromSdk] : [fromSdk];
  await mkdir(dirname(cached), { recursive: true });
  // Two fetches at once would spoil each other's files in conda's own cache.
  await whileLocked(`${cached}.lock`, async () => existsSync(cached) || fetchInto(cached, sources));
  return cached;
}

/** A source downloads the program into `scratch`, and returns its path. */
type Source = (scratch: string) => Promise<string>;

async function fetchInto(cached: string, sources: Source[]): Promise<void> {
  process.stderr.write(`Fetching the Temporal CLI ${VERSION} into ${dirname(cached)}. This happens once.\n`);
  const failures: string[] = [];
  for (const source of sources) {
    try {
      return await install(source, cached);
    } catch (error) {
      failures.push(errorMessage(error).trim().split('\n').at(-1) ?? '');
    }
  }
  throw new UsageError(`The Temporal CLI was not found, and fetching it failed (${failures.join('; ')}). ${INSTALL}`);
}

/** The program appears by one rename, so an interrupted fetch never leaves half of it. */
async function install(source: Source, cached: string): Promise<void> {
  const scratch = await mkdtemp(`${cached}-`);
  try {
    await rename(await source(scratch), cached);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

const run = (program: string, args: string[]) => promisify(execFile)(program, args, { timeout: 600_000 });

async function fromCondaForge(conda: string, scratch: string): Promise<string> {
  const prefix = join(scratch, 'env');
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  await run(conda, ['create', '--yes', '--quiet', '--prefix', prefix, ...channel, `temporalio-cli=${VERSION}`]);
  return join(prefix, 'bin', 'temporal');
}

/** The SDK's downloader is in the worker's native code, which clients never load, so it gets a process of its own. */
async function fromSdk(scratch: string): Promise<string> {
  await run(process.execPath, [built('embedded/server/download-main.js'), scratch, `v${VERSION}`]);
  const [file = 'temporal'] = await readdir(scratch);
  return join(scratch, file);
}
