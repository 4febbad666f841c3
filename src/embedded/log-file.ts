import { appendFileSync, renameSync, statSync } from 'node:fs';
import { join } from 'node:path';

const LARGEST_FILE_BYTES = 5 << 20;
const LONGEST_LINE = 16_384;

export type Source = 'supervisor' | 'server' | 'worker';

export interface LogEntry {
  time: string;
  level: string;
  source: Source;
  msg: string;
  [field: string]: unknown;
}

/** The older file comes first. */
export const logFilesIn = (home: string) => [join(home, 'longhaul.log.1'), join(home, 'longhaul.log')] as const;

/** Writes one JSON object on each line, and rotates between two files of bounded size. */
export class LogFile {
  constructor(private readonly home: string) {}

  write(source: Source, level: string, msg: string, fields: object = {}): void {
    const [older, current] = logFilesIn(this.home);
    const entry: LogEntry = { time: new Date().toISOString(), level, source, msg, ...fields };
    try {
      if ((statSync(current, { throwIfNoEntry: false })?.size ?? 0) > LARGEST_FILE_BYTES) renameSync(current, older);
      appendFileSync(current, `${JSON.stringify(entry)}\n`, { mode: 0o600 });
    } catch {
      // A full disk must not end the supervisor, and there is nowhere else to say so.
    }
  }

  /** Logs a child's output. A line that is already a log entry keeps its fields, and any other becomes a message. */
  captureOutput(source: Source): (line: string) => void {
    return (whole) => {
      const line = whole.slice(0, LONGEST_LINE);
      const { level = 'info', msg = line, ...fields } = parseEntry(line);
      this.write(source, level.toLowerCase(), msg, { ...fields, source });
    };
  }
}

export function parseEntry(line: string): Partial<LogEntry> {
  try {
    const entry = JSON.parse(line) as Partial<LogEntry>;
    return [entry.time, entry.level, entry.msg].every((field) => typeof field === 'string') ? entry : {};
  } catch {
    return {};
  }
}
