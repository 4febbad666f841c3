import { createRequire, register as registerHooks } from 'node:module';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { register as registerRequire } from 'tsx/cjs/api';
import { register as registerImport } from 'tsx/esm/api';
import { messageOf } from '../core/errors.js';

/** Every file that a config has imported so far. */
export const importedFiles = new Set<string>();

let onFiles: (files: string[]) => void = () => {};
let loaders: unknown[] | undefined;

/** Tells `listener` the files that configs import, also those that a tool imports later. */
export function watchImports(listener: typeof onFiles): void {
  onFiles = listener;
}

function noteFiles(loaded: string[]): void {
  // tsx appends a query to the paths of some files.
  const files = loaded.map((file) => file.replace(/\?tsx-.*/, ''));
  for (const file of files) importedFiles.add(file);
  onFiles(files);
}

/** In a package that is not `"type": "module"`, a .ts or .js file goes through `require`, so both loaders are needed. */
export async function importConfig(config: string): Promise<unknown> {
  const onImport = (url: string) => url.startsWith('file:') && noteFiles([fileURLToPath(url)]);
  loaders ??= [registerImport({ onImport }), registerRequire()];
  const { cache } = createRequire(import.meta.url);
  const before = new Set(Object.keys(cache));
  const url = pathToFileURL(config).href;
  try {
    return await import(url);
  } catch (error) {
    if (!messageOf(error).includes('Top-level await')) throw error;
    registerHooks('./module-hook.js', import.meta.url);
    return await import(`${url}?module`);
  } finally {
    noteFiles([config, ...Object.keys(cache).filter((file) => !before.has(file))]);
  }
}
