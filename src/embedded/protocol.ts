// What commands, the supervisor and its workers say to each other. Environments travel here, never through a file.
import { errorMessage, UsageError } from '../common/errors.js';
import type { Environment } from '../settings/settings.js';

export interface ServerStatus {
  pid: number;
  /** The gateway, for the user's own Temporal clients. */
  address: string;
  ui: string;
  /** Says that the home turned out to be a copy, and what was done about it. */
  notice?: string;
}

/** The messages with which a worker's watchdog logs that the main thread is held, and that it no longer is. */
export const BLOCKED = 'The worker is blocked';
export const UNBLOCKED = 'The worker is no longer blocked';

/** The run and the tool whose code holds a worker's thread, as far as they are known. */
export interface Blocker {
  runId?: string;
  tool?: string;
}

export interface WorkerStatus {
  pid: number;
  /** Left out unless a worker is blocked. */
  blocked?: (Blocker & { pid: number })[];
  /** A worker that takes work while the one with `pid` is blocked. */
  standIn?: { pid: number };
}

export interface EmbeddedStatus {
  supervisor: { pid: number } | null;
  server: ServerStatus | null;
  worker: WorkerStatus | null;
}

/** What a worker process inherits from the command that asked for it. */
export interface Shell {
  env: Environment;
  cwd: string;
}

export interface WorkerRequest {
  mode: 'up' | 'launch' | 'keep';
  /** A real path. Without one, the built-in agent is the default. */
  config?: string;
  shell: Shell;
  hasCredentials: boolean;
  /** The command's Node, and the folder of its build that holds the worker. They may be newer than the supervisor's. */
  program: { node: string; dist: string };
}

export interface WorkerAnswer {
  /** The default agent first. */
  agents: string[];
  notices: string[];
}

export interface Supervisor {
  status(): Promise<EmbeddedStatus>;
  /** `direct` is the server's own address. A supervisor of 0.1.0 has no gateway, and gives none. */
  server(): Promise<ServerStatus & { direct?: string }>;
  worker(request: WorkerRequest): Promise<WorkerAnswer>;
  down(): Promise<EmbeddedStatus>;
}

/** A config that a worker has served, and the agents that it took from it. */
export interface ServedConfig {
  path: string;
  agents: string[];
}

export type ToWorker =
  | { type: 'load'; config?: string; earlier: ServedConfig[] }
  | { type: 'serve'; address: string; identity: string }
  | { type: 'recover'; identity: string }
  | { type: 'drain' };

export type FromWorker =
  | { type: 'files'; stamps: Record<string, number> }
  | { type: 'loaded'; needsCredentials: boolean }
  | ({ type: 'serving'; configs: ServedConfig[] } & WorkerAnswer)
  | { type: 'draining' }
  | { type: 'failed'; error: SentError };

export interface SentError {
  message: string;
  isUsage: boolean;
}

export const toSent = (error: unknown): SentError => ({
  message: errorMessage(error),
  isUsage: error instanceof UsageError,
});

export const fromSent = ({ message, isUsage }: SentError): Error => new (isUsage ? UsageError : Error)(message);
