import { is, type Shape } from '../../common/options.js';

export interface SandboxOptions {
  /**
   * Default: off, and a command has only a loopback of its own. `true` or `'*'` opens every public address, and
   * `*.npmjs.org` a domain's subdomains. A host such as `git.example.com` or `localhost:5432` may be private too.
   *
   * A `localhost` port works for any program. Other hosts are reached only by programs that heed `HTTPS_PROXY`, and
   * there is no DNS, UDP or plain SSH. Link-local addresses and longhaul's own ports never open. The worker's proxy and
   * certificate settings apply. With `true`, that proxy is given addresses, so list the hosts if it wants names.
   */
  network?: boolean | string[];
  /**
   * More files and folders that a command may read, with all that is in them, credentials and sockets too. One in your
   * home folder is also in the command's `HOME`.
   */
  readOnly?: string[];
  /** Variables for the command, besides `PATH`, `HOME` and the locale. The model can read them. */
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

/** What a project uses outside its own folder. */
export interface Dependencies {
  /** Opened for reading. */
  paths?: string[];
  /** Each is opened with its installation, as a program on `PATH` is. */
  programs?: string[];
  /** Shown read-only in place of the originals. */
  copies?: { from: string; to: string }[];
  env?: Record<string, string>;
}

export const isOnline = ({ network }: SandboxOptions): boolean =>
  Array.isArray(network) ? network.length > 0 : !!network;

export interface Sandbox extends SandboxOptions {
  /** Writable, mounted in this order after all else. */
  mounts: { from: string; to: string }[];
  cwd: string;
  dependencies?: Dependencies;
  /** A host folder that is /tmp and HOME inside. */
  scratch: string;
  /** Never visible, even inside a read-only path: longhaul's home, the workspaces, the payloads. */
  hidden: string[];
}
