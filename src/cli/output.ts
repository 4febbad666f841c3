/** Everything that the command prints passes through here, so no model or tool can send the terminal a command. */
import { fstatSync } from 'node:fs';
import { styleText } from 'node:util';

type Style = 'dim' | 'red' | 'yellow' | 'cyan';

const UNSAFE = /\r(?!\n)|[^\P{Cc}\n\t\r]|[\p{Bidi_Control}\u2028\u2029]/gu;

const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** Shows control and bidi characters as escapes. In JSON text those read back as the same characters. */
export const neutralise = (text: string): string => text.replace(UNSAFE, escaped);

let isMidLine = false;

function write(stream: NodeJS.WriteStream, text: string, style?: Style): void {
  const safe = neutralise(text);
  stream.write(style && stream.isTTY && stream.hasColors() ? styleText(style, safe, { stream }) : safe);
}

/** The result, on standard output. */
export function print(text: string): void {
  endLine();
  write(process.stdout, `${text}\n`);
}

export function printJson(value: unknown): void {
  print(JSON.stringify(value));
}

/** Progress, on standard error. */
export function note(text: string, style?: Style): void {
  endLine();
  write(process.stderr, `${text}\n`, style);
}

/** A piece of progress that the next piece may continue. */
export function notePiece(text: string, style?: Style): void {
  write(process.stderr, text, style);
  isMidLine = !text.endsWith('\n');
}

export function endLine(): void {
  if (isMidLine) process.stderr.write('\n');
  isMidLine = false;
}

/** Whether progress and result end up in one place, such as a terminal, where an answer should not appear twice. */
export function outputsAreOne(): boolean {
  const [out, err] = [fstatSync(1), fstatSync(2)];
  return out.ino === err.ino && out.dev === err.dev;
}

export const indent = (text: string, margin = '    '): string => margin + text.replaceAll('\n', `\n${margin}`);
