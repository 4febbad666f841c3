/** Says what an init system runs for one home. */
export interface BootJob {
  /** It has only letters, digits and hyphens. */
  name: string;
  directory: string;
  command: string[];
  /** None of these is a secret. */
  env: Record<string, string>;
}

/** A job as one init system takes it. */
export interface BootFile {
  path: string;
  text: string;
  /** These shell commands turn the job on. */
  enable: string[];
  /** These turn it off, after which the file can go. */
  disable: string[];
}
