// Whether a running worker is still the one that a command would start.
import { statSync } from 'node:fs';
import type { Shell } from './protocol.js';

/** Variables that differ between two terminals, or between `npx` and a direct call, and mean nothing to an agent. */
const SHELL_NOISE =
  /^(_|_P9K_.*|PWD|OLDPWD|SHLVL|INIT_CWD|npm_.*|COLOR(TERM|FGBG)?|COLUMNS|LINES|(I|WEZ)?TERM(INAL|INATOR)?(_.*)?|(GNOME_TERMINAL|KITTY|KONSOLE|VSCODE|WT)_.*|TMUX(_PANE)?|STY|WINDOW(ID)?|(GPG_)?TTY|SSH_(CLIENT|CONNECTION|TTY)|XDG_SESSION_.*|SECURITYSESSIONID|STARSHIP_.*|LS_COLORS|PS[0-4])$/;

export function differences(one: Shell, other: Shell): string[] {
  const names = Object.keys({ ...one.env, ...other.env }).filter((name) => !SHELL_NOISE.test(name));
  const changed = names.filter((name) => one.env[name] !== other.env[name]).sort();
  return one.cwd === other.cwd ? changed : ['the working directory', ...changed];
}

/** The change time, which unlike the modification time no archive or copy can set. */
const stampOf = (file: string) => statSync(file, { throwIfNoEntry: false })?.ctimeMs ?? 0;

/** For files that this process has loaded. One that changed since it started may have been read before the change. */
export function stampsOf(files: string[]): Record<string, number> {
  const trusted = (stamp: number) => (stamp >= performance.timeOrigin && stamp <= Date.now() ? -1 : stamp);
  return Object.fromEntries(files.map((file) => [file, trusted(stampOf(file))]));
}

export function anyChanged(stamps: Record<string, number>): boolean {
  return Object.entries(stamps).some(([file, stamp]) => stampOf(file) !== stamp);
}
