// The job runs `up --foreground` in the project, which reads `.env` as every command does. So its file holds no key.
import { createHash } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { built } from '../../common/dist.js';
import { errorMessage, UsageError } from '../../common/errors.js';
import { writeDurably } from '../../history/payloads/durable-files.js';
import { findConfig } from '../../settings/config-path.js';
import { readDotEnv, type Settings } from '../../settings/settings.js';
import { checkEmbedded } from '../index.js';
import type { BootFile, BootJob } from './job.js';
import { launchdAgent } from './launchd.js';
import { systemdUnit } from './systemd.js';

/** These say where things are. Without them the job would serve another home, or miss its programs. */
const CARRIED = [
  'PATH',
  'LONGHAUL_HOME',
  'LONGHAUL_TASK_QUEUE',
  'TEMPORAL_CLI_PATH',
  'XDG_CACHE_HOME',
  'XDG_DATA_HOME',
];
const LIKELY_NEEDED = /^(ANTHROPIC|LONGHAUL|OTEL)_|_(KEY|TOKEN|SECRET|PASSWORD|PROXY)$/i;

/** Writes the user's systemd unit or launchd agent for this project, and turns nothing on. */
export async function writeBootFile(
  settings: Settings,
  config: string | undefined,
): Promise<Omit<BootFile, 'text'> & { notices: string[] }> {
  checkEmbedded(settings);
  const dotEnv = readDotEnv();
  const fromShell = Object.entries(settings.env).flatMap(([name, value]) =>
    value && value !== dotEnv[name] ? [[name, value] as const] : [],
  );
  const job = describeJob(settings, config, Object.fromEntries(fromShell.filter(([name]) => CARRIED.includes(name))));
  const { text, ...file } =
    process.platform === 'darwin'
      ? launchdAgent(job, homedir())
      : systemdUnit(job, settings.env.XDG_CONFIG_HOME || join(homedir(), '.config'));
  try {
    await mkdir(dirname(file.path), { recursive: true });
    await writeDurably(file.path, text);
  } catch (error) {
    throw new UsageError(`Cannot write ${file.path}: ${errorMessage(error)}. Check that its folder is yours.`);
  }
  const missing = fromShell.map(([name]) => name).filter((name) => LIKELY_NEEDED.test(name) && !(name in job.env));
  const notice = `At boot the service will lack this shell's ${missing.join(', ')}. Put what it needs in ${resolve('.env')}.`;
  return { ...file, notices: missing.length > 0 ? [notice] : [] };
}

function describeJob({ home }: Settings, config: string | undefined, env: BootJob['env']): BootJob {
  const directory = process.cwd();
  // The config is checked now, since nobody will be there to read an error at boot.
  const named = findConfig(config) && config ? ['--config', resolve(config)] : [];
  const command = [process.execPath, built('cli/main.js'), 'up', '--foreground', ...named];
  const unfit = [directory, ...command, ...Object.values(env)].find((text) => /\p{Cc}/u.test(text));
  if (unfit) {
    throw new UsageError(`An init system cannot take the control character in ${JSON.stringify(unfit)}. Rename it.`);
  }
  const words =
    basename(directory)
      .slice(0, 40)
      .match(/[a-z\d]+/gi) ?? [];
  const name = ['longhaul', ...words, createHash('sha256').update(home).digest('hex').slice(0, 8)].join('-');
  return { name, directory, command, env };
}
