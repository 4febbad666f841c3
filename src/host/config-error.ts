import { fileURLToPath } from 'node:url';
import { messageOf } from '../core/errors.js';

const OUR_CODE = fileURLToPath(new URL('../', import.meta.url));

/** One message, with the place in the user's own code and no stack. */
export function describeConfigError(config: string, error: unknown): string {
  const place = error instanceof Error ? placesIn(error.stack ?? '').find(isUsers) : undefined;
  const [message] = messageOf(error).split('\nRequire stack:');
  return `Cannot load ${config}: ${message}${place ? `\n  in ${place}` : ''}`;
}

/** Frames, and the first line, where Node puts the place of a syntax error. */
function placesIn(stack: string): string[] {
  const places = stack.matchAll(
    /^(?:\s+at (?:async )?(?:[^/]* \()?)?((?:file:\/\/)?\/.*?)(?:\?.*)?:(\d+)(?::\d+)?\)?$/gm,
  );
  return [...places].map(([, file = '', line]) => `${file.startsWith('file:') ? fileURLToPath(file) : file}:${line}`);
}

const isUsers = (place: string) => !place.includes('/node_modules/') && !place.startsWith(OUR_CODE);
