import { existsSync } from 'node:fs';
import { head, tail } from '../../common/text.js';

/** Models write bash, and another shell misreads some of it with no error. A tool's description names the one it has. */
export const SHELL = existsSync('/bin/bash') ? '/bin/bash' : '/bin/sh';

export const MAX_OUTPUT = 200_000;

/** Nobody is there to close an editor or type a password. These variables override the user's Git settings. */
export const UNATTENDED = {
  EDITOR: 'false',
  VISUAL: 'false',
  GIT_EDITOR: 'false',
  GIT_SEQUENCE_EDITOR: 'false',
  PAGER: 'cat',
  GIT_PAGER: 'cat',
  GIT_ASKPASS: '',
  GIT_TERMINAL_PROMPT: '0',
  GCM_INTERACTIVE: 'never',
  SSH_ASKPASS_REQUIRE: 'never',
};

/** Keeps the start and the end of a stream, so that a long output cannot fill the memory. */
export function keepEnds(limit: number) {
  const half = Math.ceil(limit / 2);
  let [start, end, length] = ['', '', 0];
  function add(text: string): void {
    const taken = length === start.length ? head(text, half - start.length) : '';
    start += taken;
    end = tail(end + text.slice(taken.length), half);
    length += text.length;
  }
  /** Gives what has come since the last call. */
  function take(): string {
    const dropped = length - start.length - end.length;
    const gap = dropped > 0 ? `\n[${dropped} characters were dropped. To keep them, send the output to a file.]\n` : '';
    const text = start + gap + end;
    [start, end, length] = ['', '', 0];
    return text;
  }
  return { add, take };
}

/** Labels each stream that has any output. */
export const outputSections = ({ stdout, stderr }: { stdout: string; stderr: string }): string =>
  (stdout && `\n\nstdout:\n${stdout}`) + (stderr && `\n\nstderr:\n${stderr}`);
