/** What an agent's workspace gives to the code that runs it. */
import type { Files } from '../log/files.js';
import type { Pin } from '../log/pin.js';

/** Where a worker keeps its workspaces, and which of its other folders no command may see. */
export interface WorkspaceHost {
  directory: string;
  hidden: string[];
}

export interface OpenFiles extends Files, WorkspaceHost {
  /** Background commands are stopped once the run has ended or only waits. */
  isAtWork?: () => Promise<boolean>;
}

export interface CommandResult {
  /** Not 0 if the command failed, or was stopped. */
  code: number;
  stdout: string;
  stderr: string;
  timedOut: boolean;
}

/** A change of the run's that its patch does not have. */
export interface LeftOut {
  /** From the workspace's folder. An ignored folder with many changes is named as a whole, and ends in a slash. */
  path: string;
  /**
   * - `ignored`: git would not track it.
   * - `unseen`: the folder has a file there that the run was not given, such as `.env`.
   * - `blocked`: something that stays in the folder is in its way.
   * - `refused`: git would refuse its name or its encoding.
   */
  reason: 'ignored' | 'unseen' | 'blocked' | 'refused';
  /** How many changed files it stands for. */
  files: number;
}

export interface Omissions {
  readonly leftOut: LeftOut[];
  /** Where the run's own files are, those that are left out too. */
  readonly folder: string;
}

/** The bytes for `git apply`. */
export interface Patch extends Buffer, Omissions {}

export interface Branch extends Omissions {
  name: string;
  /** The top folder of the repository that it is in. */
  repository: string;
  /** How many it has on top of the commit that the run started from. */
  commits: number;
}

export interface Workspace {
  /** Throws if no sandbox works here. */
  check(): Promise<void>;
  /** Copies the folder for a new run. */
  create(id: string, host: WorkspaceHost, run: { context: unknown; signal: AbortSignal }): Promise<Files>;
  /** What the model and the user are told before the first request. */
  introduce(files: OpenFiles): Promise<{ pins: Pin[]; notices: string[] }>;
  /** Runs a command in the sandbox, and keeps none of its changes. */
  exec(command: string, files: OpenFiles, signal: AbortSignal): Promise<CommandResult>;
}

export const findWorkspace = ({ sources }: { sources: { workspace?: Workspace }[] }): Workspace | undefined =>
  sources.find((source) => source.workspace)?.workspace;
