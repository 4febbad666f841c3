import { existsSync, realpathSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { UsageError } from '../common/errors.js';

const DEFAULT_CONFIGS = ['ts', 'mts', 'js', 'mjs'].map((extension) => `longhaul.config.${extension}`);

/** The real path of the config that was named, else of the one in the working directory, if there is one. */
export function findConfig(named?: string): string | undefined {
  const path = named ?? DEFAULT_CONFIGS.find((name) => existsSync(name));
  if (path === undefined) return undefined;
  if (existsSync(path) && statSync(path).isFile()) return realpathSync(path);
  throw new UsageError(
    `There is no config file at ${JSON.stringify(path)}. Check the path, or write one: longhaul init`,
  );
}

/** The nearest `tsconfig.json` in the folders above a path. */
export function findTsconfig(below: string): string | undefined {
  const folder = dirname(below);
  if (folder === below) return undefined;
  const tsconfig = join(folder, 'tsconfig.json');
  return existsSync(tsconfig) ? tsconfig : findTsconfig(folder);
}
