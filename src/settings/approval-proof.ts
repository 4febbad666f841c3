// The embedded server cannot tell users apart, so an approval proves that its sender can read the home's key.
import { createHmac, timingSafeEqual } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'safe-stable-stringify';
import type { ApprovalRequest } from '../agent/agent.js';
import type { Settings } from './settings.js';

export type ApprovalSigner = (call: ApprovalRequest) => string | undefined;

export const approvalKeyPath = (home: string) => join(home, 'approval.key');

/** The signer returns `undefined` where there is no key, because no proof is checked there. */
export function approvalSigner(settings: Settings): ApprovalSigner {
  return (call) => {
    const key = readKey(settings);
    return key && sign(key, call);
  };
}

/** A sub-agent's request is decided on a run above it, so a proof for any of those runs counts. */
export function approvalVerifier(settings: Settings): (call: ApprovalRequest, proof: string | undefined) => boolean {
  return (call, proof) => {
    const key = readKey(settings);
    if (!key) return true;
    if (typeof proof !== 'string') return false;
    const runIds = call.runId.split('/').map((_, index, parts) => parts.slice(0, index + 1).join('/'));
    return runIds.some((runId) => isSame(proof, sign(key, { ...call, runId })));
  };
}

function readKey({ embedded, home }: Settings): Buffer | undefined {
  try {
    return embedded ? readFileSync(approvalKeyPath(home)) : undefined;
  } catch (error) {
    // A key that exists but cannot be read must not turn the check off.
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw error;
  }
}

function sign(key: Buffer, { runId, callId, tool, input }: ApprovalRequest): string {
  // Each run numbers repeated requests for itself, so the suffix differs between a sub-agent and its parent.
  const signed = stringify([runId, callId.replace(/(#\d+)+$/, ''), tool, input]);
  return createHmac('sha256', key).update(signed).digest('base64url');
}

function isSame(given: string, expected: string): boolean {
  const [a, b] = [Buffer.from(given), Buffer.from(expected)];
  return a.length === b.length && timingSafeEqual(a, b);
}
