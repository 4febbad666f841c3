import type { SandboxOptions } from '../options.js';
import type { Network } from './index.js';
import { parseRules } from './rules.js';

export type { Network };

/** The proxy loads only for a sandbox that has a network. */
export async function openNetworkFor({ network }: SandboxOptions): Promise<Network | undefined> {
  const rules = parseRules(network);
  return rules.length > 0 ? (await import('./index.js')).openNetwork(rules) : undefined;
}
