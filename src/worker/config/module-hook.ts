// Top-level await needs ES modules. This hook loads a user's file as one if it uses `import` or `export`.
import { readFile } from 'node:fs/promises';
import type { ResolveHook } from 'node:module';

export const resolve: ResolveHook = async (specifier, context, next) => {
  const resolved = await next(specifier, context);
  const url = resolved.url.replace(/(%3F|\?)tsx-commonjs.*/, '');
  if (!/^file:.*\.[jt]s(\?|$)/.test(url) || url.includes('/node_modules/')) return resolved;
  return /^\s*(import|export)\b/m.test(await readFile(new URL(url), 'utf8')) ? { url, format: 'module' } : resolved;
};
