import { type FileHandle, open, readFile, stat } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { type LogEntry, logFilesIn, parseEntry } from './log-file.js';

const entriesIn = (text: string) =>
  text
    .split('\n')
    .map(parseEntry)
    .filter((entry): entry is LogEntry => 'msg' in entry);

/** Yields the entries so far. With `follow` it goes on to yield new ones, also after the file is rotated. */
export async function* readLog(home: string, follow: boolean): AsyncGenerator<LogEntry[]> {
  const [older, current] = logFilesIn(home);
  let unread = await readFile(older).catch(() => Buffer.alloc(0));
  let file: FileHandle | undefined;
  for (;;) {
    file ??= await open(current).catch(() => undefined);
    const isRotated = (await file?.stat())?.ino !== (await stat(current).catch(() => undefined))?.ino;
    if (file) unread = Buffer.concat([unread, await file.readFile()]);
    if (isRotated || !follow) file = await file?.close().then(() => undefined);
    const wholeLines = unread.lastIndexOf('\n') + 1;
    yield entriesIn(unread.toString('utf8', 0, wholeLines));
    if (!follow) return;
    unread = unread.subarray(wholeLines);
    await sleep(200);
  }
}
