import { createRequire, register as registerHooks } from 'node:module';
import { isAbsolute } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { register as registerRequire } from 'tsx/cjs/api';
import { register as registerImport } from 'tsx/esm/api';
import { errorMessage } from '../../common/errors.js';
import { findTsconfig } from '../../settings/config-path.js';

/** This holds every file that a config has imported so far. */
export const importedFiles = new Set<string>();

let onFiles: (files: string[]) => void = () => {};

type Importer = (url: string) => Promise<unknown>;
/** The key is the path of the tsconfig that the importer compiles with. */
const importers = new Map<string | undefined, Importer>();

/** Tells `listener` the files that configs import, also those that a tool imports later. */
export function watchImports(listener: typeof onFiles): void {
  onFiles = listener;
}

function noteFiles(loaded: string[]): void {
  // tsx appends a query to the paths of some files, and keeps others under a data: URL as well.
  const files = loaded.filter(isAbsolute).map((file) => file.replace(/\?(tsx-|namespace=).*/, ''));
  for (const file of files) importedFiles.add(file);
  onFiles(files);
}

export async function importConfig(config: string): Promise<unknown> {
  const tsconfig = process.env.TSX_TSCONFIG_PATH || findTsconfig(config);
  if (tsconfig) noteFiles([tsconfig]);
  const load = importers.get(tsconfig) ?? registerLoaders(tsconfig);
  importers.set(tsconfig, load);
  const { cache } = createRequire(import.meta.url);
  const before = new Set(Object.keys(cache));
  const url = pathToFileURL(config).href;
  try {
    return await load(url);
  } catch (error) {
    if (!errorMessage(error).includes('Top-level await')) throw error;
    registerHooks('./module-hook.js', import.meta.url);
    return await load(`${url}?module`);
  } finally {
    noteFiles([config, ...Object.keys(cache).filter((file) => !before.has(file))]);
  }
}

/** In a package without `"type": "module"`, a .ts or .js file goes through `require`, so both loaders are needed. */
function registerLoaders(tsconfig: string | undefined): Importer {
  // A loader has one tsconfig. Each later one gets a namespace, in which modules are loaded anew.
  const namespace = importers.size > 0 ? `longhaul-${importers.size}` : undefined;
  try {
    withTsconfig(tsconfig, () => registerRequire({ namespace }));
  } catch (error) {
    if (!tsconfig) throw error;
    // An image built for production often lacks the package that a tsconfig extends.
    process.emitWarning(`${tsconfig} is ignored, because it cannot be read: ${errorMessage(error)}`);
    return registerLoaders(undefined);
  }
  const onImport = (url: string) => url.startsWith('file:') && noteFiles([fileURLToPath(url)]);
  if (!namespace) {
    registerImport({ onImport, tsconfig });
    return (url) => import(url);
  }
  const scope = registerImport({ onImport, tsconfig, namespace });
  registerHooks(`./namespace-hook.js?${namespace}`, import.meta.url, { data: { tsconfig, namespace } });
  return (url) => scope.import(url, import.meta.url);
}

/** tsx's loader for `require` takes its tsconfig only from the environment. */
function withTsconfig(tsconfig: string | undefined, register: () => void): void {
  if (!tsconfig || process.env.TSX_TSCONFIG_PATH) return register();
  process.env.TSX_TSCONFIG_PATH = tsconfig;
  try {
    register();
  } finally {
    delete process.env.TSX_TSCONFIG_PATH;
  }
}
