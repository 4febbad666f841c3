/** Everything that the command prints passes through here, so no model or tool can send the terminal a command. */
import { fstatSync } from 'node:fs';
import { styleText } from 'node:util';
import { revealAll, revealInProse } from '../common/invisible.js';
import { tail } from '../common/text.js';

type Style = 'dim' | 'red' | 'yellow' | 'cyan';

/** Shows control and invisible characters as escapes. In JSON text those read back as the same characters. */
export const neutralise = (text: string): string => revealInProse(text);

/** The end of the line that is being written in pieces, if there is one. */
let openLine = '';

function write(stream: NodeJS.WriteStream, text: string, style?: Style): void {
  // Whether a joiner belongs to a word depends on the letter before it, which may have come in the last piece.
  const safe = neutralise(openLine + text).slice(openLine.length);
  stream.write(style && stream.isTTY && stream.hasColors() ? styleText(style, safe, { stream }) : safe);
  openLine = text.endsWith('\n') ? '' : neutralise(tail(openLine + safe, 3));
}

/** The result, on standard output. */
export function print(text: string): void {
  endLine();
  write(process.stdout, `${text}\n`);
}

export function printJson(value: unknown): void {
  print(revealAll(JSON.stringify(value)));
}

/** Progress, on standard error. */
export function note(text: string, style?: Style): void {
  endLine();
  write(process.stderr, `${text}\n`, style);
}

/** A piece of progress that the next piece may continue. */
export function notePiece(text: string, style?: Style): void {
  write(process.stderr, text, style);
}

export function endLine(): void {
  if (openLine) process.stderr.write('\n');
  openLine = '';
}

/** Whether progress and result end up in one place, such as a terminal, where an answer should not appear twice. */
export function outputsAreOne(): boolean {
  const [out, err] = [fstatSync(1), fstatSync(2)];
  return out.ino === err.ino && out.dev === err.dev;
}

export const indent = (text: string, margin = '    '): string => margin + text.replaceAll('\n', `\n${margin}`);
