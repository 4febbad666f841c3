/** Where a run's money went and which of its tools erred, sub-agents' included. */
import type { AgentSpec, SwitchCause } from './spec.js';

/** Sums under the names `usd AGENT MODEL`, `errors TOOL` and `switches CAUSE MODEL`. */
export type Tally = Record<string, number>;

export const tallyCost = ({ name, model }: AgentSpec, usd: number): Tally => ({ [`usd ${name} ${model}`]: usd });

export const tallyError = (tool: string): Tally => ({ [`errors ${tool}`]: 1 });

export const tallySwitch = (cause: SwitchCause, model: string): Tally => ({ [`switches ${cause} ${model}`]: 1 });

/** `a` plus `b`, or with a `sign` of -1, less `b`. */
export function addTally(a: Tally, b: Tally = {}, sign: 1 | -1 = 1): Tally {
  const sums = Object.entries(b).map(([name, n]) => [name, Math.round(((a[name] ?? 0) + sign * n) * 1e9) / 1e9]);
  return { ...a, ...(Object.fromEntries(sums) as Tally) };
}

export const readCosts = (tally: Tally): { agent: string; model: string; usd: number }[] =>
  Object.entries(tally).flatMap(([name, usd]) => {
    const [, agent, model] = /^usd (\S+) (.+)$/s.exec(name) ?? [];
    return agent && model ? { agent, model, usd } : [];
  });

export const readToolErrors = (tally: Tally): { tool: string; count: number }[] =>
  Object.entries(tally).flatMap(([name, count]) =>
    name.startsWith('errors ') ? { tool: name.slice('errors '.length), count } : [],
  );

export const readSwitches = (tally: Tally): { model: string; cause: SwitchCause }[] =>
  Object.keys(tally).flatMap((name) => {
    const [, cause, model] = /^switches (\S+) (.+)$/s.exec(name) ?? [];
    return model ? { model, cause: cause as SwitchCause } : [];
  });
