/** The development server never migrates a database, so a home stays with the server version that made it. */
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { UsageError } from '../../common/errors.js';
import { jsonFile } from '../home.js';

export const serverRecord = (home: string) => jsonFile<{ version: string }>(home, 'server');

/** The version of the server inside, since some builds of the CLI call themselves 0.0.0. Nothing for another program. */
export async function readServerVersion(binary: string): Promise<string | undefined> {
  const { PATH, HOME } = process.env;
  const asked = promisify(execFile)(binary, ['--version'], { env: { PATH, HOME }, timeout: 30_000 });
  const { stdout } = await asked.catch(() => ({ stdout: '' }));
  return /\bserver (\d+\.\d+\.[\w.-]+)/i.exec(stdout)?.[1];
}

/** A patch release suits the same database. A pre-release may not. */
export const suits = (version: string | undefined, wanted: string): boolean =>
  version !== undefined && withoutPatch(version) === withoutPatch(wanted);

const withoutPatch = (version: string) => version.replace(/^(\d+\.\d+)\.\d+/, '$1');

export const describeProgram = (binary: string, version: string | undefined): string =>
  `${binary} ${version ? `has server ${version}` : 'is not the Temporal CLI'}`;

export const refuseVersion = (home: string, wanted: string, found: string): UsageError =>
  new UsageError(
    `The database in ${home} belongs to Temporal server ${wanted}, and ${found}. ` +
      'Set TEMPORAL_CLI_PATH to a Temporal CLI with that server (https://github.com/temporalio/cli/releases), ' +
      'then: longhaul down; longhaul up',
  );
