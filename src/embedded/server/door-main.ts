// This process lives in the server's network namespace. It starts the server, and joins to it the connections that the
// supervisor has admitted. Its arguments are the server's command.
import { spawn } from 'node:child_process';
import { connect, type Socket } from 'node:net';
import { constants } from 'node:os';
import type { ListenAddress } from '../../settings/settings.js';

const [program = '', ...args] = process.argv.slice(2);
const server = spawn(program, args, { stdio: 'inherit' });
server.on('spawn', () => process.send?.(server.pid ?? 0));
server.on('error', (error) => process.stderr.write(`${error.message}\n`, () => process.exit(1)));
server.on('exit', (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));

process.on('message', (address: ListenAddress, outside: Socket | undefined) => {
  if (!outside) return;
  const inside = connect({ ...address, noDelay: true });
  passOn(outside, inside);
  passOn(inside, outside);
});

function passOn(from: Socket, to: Socket): void {
  from.on('error', () => {}).on('close', () => to.destroySoon());
  from.pipe(to);
}
