// Everything that the command prints passes through here, so no model or tool can send the terminal a command.
import { once } from 'node:events';
import { fstatSync } from 'node:fs';
import { styleText } from 'node:util';
import { revealAll, revealInProse } from '../common/invisible.js';
import { tail } from '../common/text.js';

type Style = 'dim' | 'red' | 'yellow' | 'cyan';

/** While a line is being written in pieces, this holds its last characters. */
let openLine = '';

function write(stream: NodeJS.WriteStream, text: string, style?: Style): void {
  // Whether a joiner belongs to a word depends on the letter before it, which may have come in the last piece.
  const safe = revealInProse(openLine + text).slice(openLine.length);
  stream.write(style && stream.isTTY && stream.hasColors() ? styleText(style, safe, { stream }) : safe);
  openLine = text.endsWith('\n') ? '' : revealInProse(tail(openLine + safe, 3));
}

/** Prints the result on standard output. */
export function print(text: string): void {
  endLine();
  write(process.stdout, `${text}\n`);
}

export function printJson(value: unknown): void {
  endLine();
  process.stdout.write(`${revealAll(JSON.stringify(value))}\n`);
}

/** Prints a file's text as it is, unless a terminal shows it. */
export async function printFile(pieces: AsyncIterable<string> | Buffer[]): Promise<void> {
  for await (const piece of pieces) {
    const text = process.stdout.isTTY ? revealInProse(piece.toString().replace(/^\ufeff|\r(?=\n)/g, '')) : piece;
    if (!process.stdout.write(text)) await once(process.stdout, 'drain');
  }
}

/** Prints progress on standard error. */
export function note(text: string, style?: Style): void {
  endLine();
  write(process.stderr, `${text}\n`, style);
}

/** Prints a piece of progress that the next piece may continue. */
export function notePiece(text: string, style?: Style): void {
  write(process.stderr, text, style);
}

export function endLine(): void {
  if (openLine) process.stderr.write('\n');
  openLine = '';
}

/** Says whether progress and result go to one place, such as a terminal, where an answer should appear only once. */
export function outputsAreOne(): boolean {
  const [out, err] = [fstatSync(1), fstatSync(2)];
  return out.ino === err.ino && out.dev === err.dev;
}

export const indent = (text: string, margin = '    '): string => margin + text.replaceAll('\n', `\n${margin}`);
