import { join } from 'node:path';
import type { BootFile, BootJob } from './job.js';

/** systemd would take `%h` for a specifier, in any setting. */
const literal = (text: string) => text.replaceAll('%', '%%');
const quoted = (text: string) => `"${literal(text).replace(/["\\]/g, '\\$&')}"`;
/** Only in a command does it expand variables. */
const argument = (text: string) => quoted(text).replaceAll('$', () => '$$');

export function systemdUnit({ name, directory, command, env }: BootJob, configHome: string): BootFile {
  const lines = [
    '[Unit]',
    `Description=longhaul in ${literal(directory)}/`,
    '',
    '[Service]',
    // This setting takes no quotes. The slash keeps a last space or backslash in the path.
    `WorkingDirectory=${literal(directory)}/`,
    ...Object.entries(env).map(([variable, value]) => `Environment=${quoted(`${variable}=${value}`)}`),
    // systemd refuses a program whose own path has a quote or a backslash.
    `ExecStart=/usr/bin/env ${command.map(argument).join(' ')}`,
    'Restart=on-failure',
    'RestartSec=10',
    // The server must outlive the worker, so only the command gets SIGTERM.
    'KillMode=mixed',
    // The supervisor replaces a process that ran out of memory.
    'OOMPolicy=continue',
    '',
    '[Install]',
    'WantedBy=default.target',
  ];
  return {
    path: join(configHome, 'systemd/user', `${name}.service`),
    text: `${lines.join('\n')}\n`,
    enable: ['systemctl --user daemon-reload', `systemctl --user enable --now ${name}`, 'loginctl enable-linger'],
    disable: [`systemctl --user disable --now ${name}`],
  };
}
