/** A run's workspace, as its log knows it. */
export interface Files {
  /** Names its folder among the workspaces. */
  id: string;
  /** The folder that was copied. A command sees the copy under this path. */
  source: string;
  /** That folder's place in its git repository, which a patch's paths must begin with. */
  prefix: string;
  /** The first snapshot, and the one that the log has reached. */
  base: string;
  snapshot: string;
  /** What runs beside the later commands. A worker that lacks one of these starts it again. */
  background?: BackgroundCommand[];
}

export interface BackgroundCommand {
  id: number;
  command: string;
}
