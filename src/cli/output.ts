/** Everything that the command prints passes through here, so no model or tool can send the terminal a command. */

const UNSAFE = /\r(?!\n)|[^\P{Cc}\n\t\r]|[\p{Bidi_Control}\u2028\u2029]/gu;

const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** Shows control and bidi characters as escapes. In JSON text those read back as the same characters. */
export const neutralise = (text: string): string => text.replace(UNSAFE, escaped);

/** The result, on standard output. */
export function print(text: string): void {
  process.stdout.write(`${neutralise(text)}\n`);
}

export function printJson(value: unknown): void {
  print(JSON.stringify(value));
}

/** Progress, on standard error. */
export function note(text: string): void {
  process.stderr.write(`${neutralise(text)}\n`);
}
