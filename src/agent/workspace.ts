/** What an agent's workspace gives to the code that runs it. */
import type { Files } from '../log/files.js';

/** Where a worker keeps its workspaces, and which of its other folders no command may see. */
export interface WorkspaceHost {
  directory: string;
  hidden: string[];
}

export interface OpenFiles extends Files, WorkspaceHost {}

export interface CommandResult {
  /** Not 0 if the command failed, or was stopped. */
  code: number;
  stdout: string;
  stderr: string;
  timedOut: boolean;
}

export interface Workspace {
  toolNames: string[];
  /** Throws if no sandbox works here. */
  check(): Promise<void>;
  /** Copies the folder for a new run. */
  create(id: string, host: WorkspaceHost, run: { context: unknown; signal: AbortSignal }): Promise<Files>;
  /** Runs a command in the sandbox, and keeps none of its changes. */
  exec(command: string, files: OpenFiles, signal: AbortSignal): Promise<CommandResult>;
}

export const findWorkspace = ({ sources }: { sources: { workspace?: Workspace }[] }): Workspace | undefined =>
  sources.find((source) => source.workspace)?.workspace;
