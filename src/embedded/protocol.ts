// These messages pass between commands, the supervisor and its workers. They carry secrets, and never reach a file.
import { errorMessage, UsageError } from '../common/errors.js';
import type { Environment } from '../settings/settings.js';

export interface ServerStatus {
  pid: number;
  /** The user's own Temporal clients connect to this gateway. */
  address: string;
  ui: string;
  /** Says that no other user of the machine can reach the server. Earlier supervisors leave it out. */
  isPrivate?: boolean;
  /** Says that the home turned out to be a copy, and what was done about it. */
  notice?: string;
}

/** A worker's watchdog logs these messages, and the supervisor reads them. */
export const BLOCKED = 'The worker is blocked';
export const UNBLOCKED = 'The worker is no longer blocked';

/** Names the run and the tool whose code blocks a worker's thread, as far as they are known. */
export interface Blocker {
  runId?: string;
  tool?: string;
}

export interface WorkerStatus {
  /** This is the supervisor's worker, or else the first in the foreground. */
  pid: number;
  /** These are the pids of `longhaul worker`. It is left out if there are none. */
  foreground?: number[];
  /** This is left out unless a worker is blocked. */
  blocked?: (Blocker & { pid: number })[];
  /** This extra worker takes work while the one with `pid` is blocked. */
  standIn?: { pid: number };
}

export interface EmbeddedStatus {
  supervisor: { pid: number } | null;
  server: ServerStatus | null;
  worker: WorkerStatus | null;
}

/** A worker process inherits this from the command that asked for it. */
export interface Shell {
  env: Environment;
  cwd: string;
}

export interface WorkerRequest {
  mode: 'up' | 'launch' | 'keep';
  /** The path has its links resolved. Without a config, the built-in agent is the default. */
  config?: string;
  shell: Shell;
  hasCredentials: boolean;
  /** The command names its own Node and its own worker folder, since they may be newer than the supervisor's. */
  program: { node: string; dist: string };
}

export interface WorkerAnswer {
  /** The default agent comes first. */
  agents: string[];
  notices: string[];
}

export interface Supervisor {
  status(): Promise<EmbeddedStatus>;
  /** `direct` is the server's own address. A supervisor of 0.1.0 has no gateway, and gives none. */
  server(): Promise<ServerStatus & { direct?: string }>;
  worker(request: WorkerRequest): Promise<WorkerAnswer>;
  down(): Promise<EmbeddedStatus>;
  /** Answers once the service has been stopped on purpose. */
  stopped(): Promise<true>;
}

/** Records a config that a worker has served, and the agents that it took from it. */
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
