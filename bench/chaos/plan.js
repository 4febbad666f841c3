// What each run is to do follows from the seed and its name, which is also its prompt.
// A row is named `BATCH/KEY`, and a sub-agent `PARENT>STEP.CALL`.
import { createHash } from 'node:crypto';
import { appendCommand } from './workspaces.js';

const SUBAGENTS = ['helper', 'aide'];

export const hasWorkspace = (name) => name.startsWith('coder');

export const hasDeadline = (name) => name.includes('-by-');

const depthOf = (name) => name.split('>').length - 1;

/** The steps before the answer. A step in a message batch takes seconds, so such runs are short. */
export const countSteps = (name) => (depthOf(name) > 0 || name.includes('/') ? 1 : hasDeadline(name) ? 2 : 6);

export class Plan {
  constructor(seed) {
    this.seed = seed;
  }

  /** In [0, 1), fixed by the seed and the label. */
  random(label) {
    return createHash('sha256').update(`${this.seed} ${label}`).digest().readUInt32BE() / 2 ** 32;
  }

  /** Each as a tool's name and its input. */
  listCalls(name, step) {
    const dice = (label) => this.random(`${name} ${step} ${label}`);
    const noted = (tool, n) => [tool, { tag: `${name} ${step} ${n}`, ms: Math.round(600 * dice(n)) }];
    if (hasWorkspace(name)) {
      return [noted('look', 0), ['run_command', { command: appendCommand(step, Math.round(2000 * dice('command'))) }]];
    }
    const calls = [noted('look', 0), noted(dice('approval') < 0.2 ? 'refund' : 'charge', 1)];
    const subagent = SUBAGENTS[depthOf(name)];
    // The first step of each job delegates, so that even a short benchmark has sub-agents in each kind of job.
    const isOpening = step === 1 && /^[^/>]*(\/0)?$/.test(name);
    if (!subagent || !(isOpening || dice('delegates') < 0.15)) return calls;
    const places = dice('pair') < 0.5 ? [2] : [2, 3];
    return [...calls, ...places.map((n) => [subagent, { prompt: `${name}>${step}.${n}` }])];
  }

  isApproved(tag) {
    return this.random(`${tag} verdict`) < 0.7;
  }
}
