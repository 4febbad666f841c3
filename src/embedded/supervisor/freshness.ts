// A worker is out of date when its environment or its files differ from what a new one would get.
import { statSync } from 'node:fs';
import type { Shell } from '../protocol.js';

/** These variables differ between two terminals, or between `npx` and a direct call, and mean nothing to an agent. */
const SHELL_NOISE =
  /^(_|_P9K_.*|PWD|OLDPWD|SHLVL|INIT_CWD|npm_.*|COLOR(TERM|FGBG)?|COLUMNS|LINES|(I|WEZ)?TERM(INAL|INATOR)?(_.*)?|(GNOME_TERMINAL|KITTY|KONSOLE|VSCODE|WT)_.*|TMUX(_PANE)?|STY|WINDOW(ID)?|(GPG_)?TTY|SSH_(CLIENT|CONNECTION|TTY)|XDG_SESSION_.*|SECURITYSESSIONID|STARSHIP_.*|LS_COLORS|PS[0-4])$/;

export function listDifferences(one: Shell, other: Shell): string[] {
  const names = Object.keys({ ...one.env, ...other.env }).filter((name) => !SHELL_NOISE.test(name));
  const changed = names.filter((name) => one.env[name] !== other.env[name]).sort();
  return one.cwd === other.cwd ? changed : ['the working directory', ...changed];
}

/** An archive or a copy can set the modification time, but not the change time. */
const readChangeTime = (file: string) => statSync(file, { throwIfNoEntry: false })?.ctimeMs ?? 0;

/** A file that changed since this process started may have been read before the change, so it never counts as fresh. */
export function stampFiles(files: string[]): Record<string, number> {
  const trusted = (stamp: number) => (stamp >= performance.timeOrigin && stamp <= Date.now() ? -1 : stamp);
  return Object.fromEntries(files.map((file) => [file, trusted(readChangeTime(file))]));
}

export function anyChanged(stamps: Record<string, number>): boolean {
  return Object.entries(stamps).some(([file, stamp]) => readChangeTime(file) !== stamp);
}
