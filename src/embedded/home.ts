import { chmodSync, existsSync, mkdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { join, sep } from 'node:path';
import { errorMessage, UsageError } from '../common/errors.js';
import { writeDurably } from '../history/payloads/durable-files.js';

export const databaseIn = (home: string) => join(home, 'temporal.db');

/** Raise this when the home's files change in a way that an earlier longhaul would misread. */
export const HOME_FORMAT = 1;

export interface HomeRecord {
  format: number;
  id: string;
  /** The home was here when it last started. */
  path: string;
  /** A copy names its original here until it has ended the original's open runs. */
  copyOf?: string;
}

export const homeRecord = (home: string) => jsonFile<HomeRecord>(home, 'home');

/** Makes the home private and invisible to git, and returns its real path. */
export function prepareHome(home: string): string {
  if (existsSync(home) && join(process.cwd(), sep).startsWith(join(realpathSync(home), sep))) {
    throw new UsageError(
      `LONGHAUL_HOME is ${home}, which holds the working directory. Give it a directory of its own.`,
    );
  }
  const format = homeRecord(home).read()?.format ?? HOME_FORMAT;
  if (format > HOME_FORMAT) {
    throw new UsageError(
      `A newer longhaul has used ${home}: its format is ${format}, and this one reads up to ${HOME_FORMAT}. Upgrade longhaul.`,
    );
  }
  try {
    mkdirSync(home, { recursive: true, mode: 0o700 });
    chmodSync(home, 0o700);
    if (!existsSync(join(home, '.gitignore'))) writeFileSync(join(home, '.gitignore'), '*\n');
    return realpathSync(home);
  } catch (error) {
    throw new UsageError(
      `Cannot keep state in ${home}: ${errorMessage(error)}. Set LONGHAUL_HOME to another directory.`,
    );
  }
}

/** Reads and writes a small JSON file in the home. */
export function jsonFile<T>(home: string, name: string) {
  const path = join(home, `${name}.json`);
  return {
    read(): T | undefined {
      try {
        return existsSync(path) ? (JSON.parse(readFileSync(path, 'utf8')) as T) : undefined;
      } catch (error) {
        throw new UsageError(`Cannot read ${path}: ${errorMessage(error)}. Delete it; it holds no run.`);
      }
    },
    write: (value: T) => writeDurably(path, `${JSON.stringify(value, null, 2)}\n`),
  };
}
