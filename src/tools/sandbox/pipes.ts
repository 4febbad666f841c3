import { execFile } from 'node:child_process';
import { constants, mkdtempSync, openSync, rmSync } from 'node:fs';
import { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';

/** Node's own pipes are sockets, which a script cannot open as `/dev/stdout` or `/dev/stderr`. */
export async function openOutputPipes() {
  const folder = mkdtempSync(join(tmpdir(), 'longhaul-pipes-'));
  const open = (name: string) => ({
    reader: new Socket({
      fd: openSync(join(folder, name), constants.O_RDONLY | constants.O_NONBLOCK),
      writable: false,
    }).setEncoding('utf8'),
    writer: openSync(join(folder, name), constants.O_WRONLY),
  });
  try {
    await promisify(execFile)('mkfifo', ['out', 'err'], {
      cwd: folder,
      env: { PATH: `/usr/bin:/bin:${process.env.PATH}` },
    });
    return [open('out'), open('err')] as const;
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
