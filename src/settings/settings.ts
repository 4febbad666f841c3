import { existsSync, readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { resolve } from 'node:path';
import { parse, populate } from 'dotenv';
import { errorMessage, UsageError } from '../common/errors.js';

export type Environment = Record<string, string | undefined>;

export interface Settings {
  /** The absolute path where the embedded service keeps its state. */
  home: string;
  taskQueue: string;
  embedded: boolean;
  /** Where large payloads go, if anywhere. */
  payloadDir?: string;
  workspaceDir: string;
  /** The first key encrypts, and all of them decrypt. */
  encryptionKeys: Buffer[];
  /** The UI of the user's own service. */
  uiUrl?: string;
  /** How many model requests one worker makes at a time. */
  maxModelRequests?: number;
  /** The variables of the process, and those of `.env` that it lacks. They include secrets. */
  env: Environment;
}

const SELECTS_OWN_SERVICE = /^TEMPORAL_(ADDRESS|NAMESPACE|API_KEY|PROFILE|CONFIG_FILE|TLS(_.*)?)$/;

/** These take precedence over the environment. */
interface Overrides {
  /** Selects the embedded service, with its state in this folder. */
  home?: string;
  /** The caller brings a connection, so the embedded service's payload directory is not shared by its workers. */
  ownService?: boolean;
}

export interface ListenAddress {
  host: string;
  port: number;
}

export function readSettings(overrides: Overrides = {}): Settings {
  return settingsFrom({ ...readDotEnv(), ...process.env }, overrides);
}

export function settingsFrom(env: Environment, overrides: Overrides = {}): Settings {
  const home = resolve(overrides.home || env.LONGHAUL_HOME || '.longhaul');
  const isOwn = overrides.ownService || Object.keys(env).some((name) => env[name] && SELECTS_OWN_SERVICE.test(name));
  const embedded = !!overrides.home || !isOwn;
  const payloadDir = embedded ? resolve(home, 'payloads') : env.LONGHAUL_PAYLOAD_DIR;
  return {
    home,
    embedded,
    taskQueue: env.LONGHAUL_TASK_QUEUE || 'longhaul',
    payloadDir: payloadDir ? resolve(payloadDir) : undefined,
    workspaceDir: resolve((!embedded && env.LONGHAUL_WORKSPACE_DIR) || resolve(home, 'workspaces')),
    encryptionKeys: parseKeys(env.LONGHAUL_ENCRYPTION_KEY),
    uiUrl: parseUiUrl(env.LONGHAUL_UI_URL),
    maxModelRequests: parseRequestLimit(env.LONGHAUL_MAX_MODEL_REQUESTS),
    env,
  };
}

/** A setting of the form `PORT` or `IP:PORT`. A port alone means loopback. */
export function listenAddress({ env }: Settings, name: string): ListenAddress | undefined {
  const value = env[name]?.trim();
  if (!value) return undefined;
  const [, host = '127.0.0.1', port] = /^(?:\[?(.+?)\]?:)?([1-9]\d*)$/.exec(value) ?? [];
  if (isIP(host) && Number(port) < 65_536) return { host, port: Number(port) };
  throw new UsageError(`${name} is ${JSON.stringify(value)}. Give a port, or an IP address and a port: 0.0.0.0:9464`);
}

/** Adds `.env` to `process.env`, where configs, tools and the Anthropic SDK look. */
export function loadDotEnv(): void {
  populate(process.env, readDotEnv());
}

export function readDotEnv(): Record<string, string> {
  try {
    // Every result is checked against this file, and an error for a missing one is slow to make.
    return existsSync('.env') ? parse(readFileSync('.env')) : {};
  } catch (error) {
    // A directory of that name is usually a Python environment.
    if (['ENOENT', 'EISDIR'].includes((error as NodeJS.ErrnoException).code ?? '')) return {};
    throw new UsageError(`Cannot read ${resolve('.env')}: ${errorMessage(error)}. Fix its permissions, or remove it.`);
  }
}

function parseKeys(list: string | undefined): Buffer[] {
  if (!list) return [];
  return list.split(',').map((key, index) => {
    if (/^[\w+/-]{43}=?$/.test(key.trim())) return Buffer.from(key.trim(), 'base64');
    throw new UsageError(
      `Key ${index + 1} of LONGHAUL_ENCRYPTION_KEY is not 32 bytes in base64. Make one with: openssl rand -base64 32`,
    );
  });
}

function parseUiUrl(url: string | undefined): string | undefined {
  if (!url) return undefined;
  if (/^https?:\/\//.test(url) && URL.canParse(url)) return url.replace(/\/+$/, '');
  throw new UsageError('LONGHAUL_UI_URL is not a web address. Give one such as http://localhost:8080.');
}

function parseRequestLimit(limit: string | undefined): number | undefined {
  if (!limit) return undefined;
  if (/^[1-9]\d*$/.test(limit)) return Number(limit);
  throw new UsageError(`LONGHAUL_MAX_MODEL_REQUESTS is ${JSON.stringify(limit)}. Give a whole number above 0.`);
}
