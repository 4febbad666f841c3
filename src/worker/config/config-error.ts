import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { errorMessage } from '../../common/errors.js';
import { importedFiles } from './import-config.js';

const OUR_CODE = fileURLToPath(new URL('../../', import.meta.url));

/** The message names the place in the user's own code, and has no stack. */
export function describeConfigError(config: string, error: unknown): string {
  const place = error instanceof Error ? findPlace(error) : undefined;
  const [message] = errorMessage(error).split('\nRequire stack:');
  return `Cannot load ${config}: ${message}${place ? `\n  in ${place}` : ''}`;
}

function findPlace(error: Error): string | undefined {
  const place = placesIn(error.stack ?? '').find(isUserCode);
  if (place || !(error instanceof SyntaxError)) return place;
  // Node gives the place of an ES module's syntax error only as it exits.
  const modules = [...importedFiles].filter((file) => isUserCode(file) && /\.m?js$/.test(file));
  const complaints = modules.map((file) => spawnSync(process.execPath, ['--check', file], { encoding: 'utf8' }).stderr);
  return complaints.filter((complaint) => complaint.includes(error.message)).flatMap(placesIn)[0];
}

/** Reads each frame's place, and also the first line, where Node puts the place of a syntax error. */
function placesIn(stack: string): string[] {
  const places = stack.matchAll(
    /^(?:\s+at (?:async )?(?:[^/]* \()?)?((?:file:\/\/)?\/.*?)(?:\?.*)?:(\d+)(?::\d+)?\)?$/gm,
  );
  return [...places].map(([, file = '', line]) => `${file.startsWith('file:') ? fileURLToPath(file) : file}:${line}`);
}

const isUserCode = (place: string) => !place.includes('/node_modules/') && !place.startsWith(OUR_CODE);
