import { existsSync, readFileSync } from 'node:fs';
import { ifReadable } from './paths.js';

export interface Machine {
  platform: string;
  inContainer: boolean;
  /** Ubuntu 24.04 and later allow user namespaces only to programs that have an AppArmor profile. */
  needsProfile: boolean;
}

export const thisMachine = (): Machine => ({
  platform: process.platform,
  inContainer: ['/.dockerenv', '/run/.containerenv', '/run/secrets/kubernetes.io'].some(existsSync),
  needsProfile:
    ifReadable(() => readFileSync('/proc/sys/kernel/apparmor_restrict_unprivileged_userns', 'utf8').trim()) === '1',
});

/** Says why no sandbox works here, and what to do about it. */
export function explainNoSandbox(failure: string, { platform, inContainer, needsProfile }: Machine): string {
  const needs = 'A workspace runs its commands in a sandbox, which needs';
  if (platform !== 'linux') {
    const place = platform === 'win32' ? 'WSL 2' : 'a Linux virtual machine or container';
    return `${needs} bubblewrap, and that exists only on Linux. Run the worker in ${place}, and install bubblewrap there.`;
  }
  const install = 'for example with "apt install bubblewrap", "dnf install bubblewrap" or from conda-forge';
  if (failure.includes('spawn bwrap')) return `${needs} bubblewrap, and no bwrap is on PATH. Install it, ${install}.`;
  if (/Unknown option|setuid/.test(failure))
    return `${needs} bubblewrap 0.8 or later, not setuid. Install that, ${install}. ${failure}`;
  // A container has its host's kernel, and no profile in it can lift the host's restriction.
  const onHost = needsProfile ? ', and on its host set the sysctl kernel.apparmor_restrict_unprivileged_userns=0' : '';
  const step = inContainer
    ? `Start the container with --security-opt for each of seccomp=unconfined, apparmor=unconfined and systempaths=unconfined${onHost}`
    : needsProfile
      ? 'AppArmor restricts them here: give bwrap a profile that allows "userns"'
      : 'Allow them with the sysctl settings user.max_user_namespaces and kernel.unprivileged_userns_clone';
  return `${needs} bubblewrap to be allowed user namespaces. ${step} (see docs/repository.md). ${failure}`;
}
