import type { CommonOptions } from './options.js';
import { note, print, printJson } from './output.js';

const INTERRUPTED = 130;

export function detach(
  { id, url }: { id: string; url?: string },
  followCommand: string,
  { json }: CommonOptions,
): void {
  if (json) printJson({ id, url });
  else print(id);
  note(`To follow it: ${followCommand}`);
}

/** Ctrl-C ends only this command. */
export function leaveOnInterrupt(followCommand: string): Disposable {
  const leave = () => {
    note(`\nDetached; the work goes on. To come back: ${followCommand}`);
    process.exit(INTERRUPTED);
  };
  process.on('SIGINT', leave);
  return { [Symbol.dispose]: () => process.off('SIGINT', leave) };
}
