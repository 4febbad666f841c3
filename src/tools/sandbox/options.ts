import { is, type Shape } from '../../common/options.js';

export interface SandboxOptions {
  /** `true` opens the internet. A list opens only its hosts, such as `*.npmjs.org` or `localhost:5432`. Default: off. */
  network?: boolean | string[];
  /** Files and folders that a command may read, besides the system's programs and those on `PATH`. */
  readOnly?: string[];
  /** Variables for the command, besides `PATH`, `HOME` and the locale. */
  env?: Record<string, string | undefined>;
  /** Characters kept of each output stream, half from its start and half from its end. Default 200,000. */
  maxOutput?: number;
  /** A command with more processes than this at once is stopped. Default 512. */
  maxProcesses?: number;
}

export const SANDBOX_OPTIONS: Shape<SandboxOptions> = {
  network: is.either(is.boolean, is.listOf(is.string)),
  readOnly: is.listOf(is.filled),
  env: is.recordOf(is.string),
  maxOutput: is.count,
  maxProcesses: is.count,
};

export interface Sandbox extends SandboxOptions {
  /** Writable, mounted in this order after all else. */
  mounts: { from: string; to: string }[];
  cwd: string;
  /** A host folder that is /tmp and HOME inside. */
  scratch: string;
  /** Never visible, even inside a read-only path: longhaul's home, the workspaces, the payloads. */
  hidden: string[];
}
