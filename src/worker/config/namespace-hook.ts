// An import() in a CommonJS file forgets the file's tsx namespace, and would use another config's path aliases.
// This loader hook puts the namespace back.
import type { InitializeHook, ResolveHook } from 'node:module';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { findTsconfig } from '../../settings/config-path.js';

let scope: { tsconfig?: string; namespace: string };

export const initialize: InitializeHook<typeof scope> = (given) => void (scope = given);

export const resolve: ResolveHook = (specifier, context, next) => {
  const file = fileInScope(context.parentURL ?? '');
  if (!file) return next(specifier, context);
  return next(specifier, { ...context, parentURL: `${pathToFileURL(file).href}?tsx-namespace=${scope.namespace}` });
};

/** tsx runs a file that was imported from a data: URL, and one that was required from its plain path. */
function fileInScope(url: string): string | undefined {
  const [file, namespace] = decodeURIComponent(/^data:.*\?filePath=(.*)$/.exec(url)?.[1] ?? '').split('?namespace=');
  if (namespace === scope.namespace) return file;
  if (!/^file:[^?]*\.(c?ts|[jt]sx)$/.test(url) || url.includes('/node_modules/')) return undefined;
  return findTsconfig(fileURLToPath(url)) === scope.tsconfig ? fileURLToPath(url) : undefined;
}
