import type { Agent } from '../agent/agent.js';
import type { Longhaul } from '../client/index.js';
import type { Budget } from '../log/spec.js';
import type { Followers } from './followers.js';
import type { View } from './redact.js';

/** What the routes of one handler share. */
export interface Services {
  client: Longhaul;
  agent?: Agent | string;
  budget?: Partial<Budget>;
  aiSdk?: 6 | 7;
  followers: Followers;
  view: View;
}
